package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/internal/kubernetes"
	"github.com/reprise/reprise/replay/load"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/storage"
)

func (a *app) newKubernetesCommand() *cobra.Command {
	var (
		job kubernetes.Job
		r   replayFlags
		l   loadFlags
	)
	c := &cobra.Command{Use: "kubernetes NAME|FILE.yaml...", Aliases: []string{"k8s"}, Args: cobra.MinimumNArgs(1)}
	r.register(c)
	r.registerBaseline(c)
	l.register(c)
	a.codecs.register(c)
	c.Short = "Print the manifest that runs a load test on a cluster"
	c.Long = `Kubernetes takes the flags of a load test, checks them, and prints an Indexed Job that
divides that test among its pods, with a Redis through which they coordinate. It sends nothing.`
	c.Example = "  reprise kubernetes checkout --target http://shop.staging --users 20000 --duration 10m --shards 8 --image reprise:1 > load.yaml"
	own := pflag.NewFlagSet("kubernetes", pflag.ContinueOnError)
	own.IntVar(&job.Shards, "shards", 3, "run `N` pods")
	own.StringVar(&job.Image, "image", "reprise:latest", "the `IMAGE` that was built from Reprise's Dockerfile")
	own.StringVar(&job.Name, "name", "", "`NAME` of the Job, after reprise- (default: the scenario's)")
	own.StringVar(&job.Claim, "claim", "", "take the test's files from the PersistentVolumeClaim of this `NAME`")
	own.BoolVar(&job.Embed, "embed", false, "put the test's files into the manifest, with the recording's passwords and cookies")
	c.Flags().AddFlagSet(own)
	perPodFlags := []string{"shard", "run-id", "json", "junit", "report"}
	for _, name := range perPodFlags {
		c.Flags().Lookup(name).Hidden = true
	}
	c.RunE = func(c *cobra.Command, names []string) (err error) {
		c.Flags().Visit(func(f *pflag.Flag) {
			values := []string{f.Value.String()}
			if list, ok := f.Value.(pflag.SliceValue); ok {
				values = list.GetSlice()
			}
			if f.Hidden {
				err = fmt.Errorf("--%s is set by the Job; each pod prints JSON, which reprise report converts to HTML", f.Name)
			}
			if f.Name == "upstream-proxy" && strings.Contains(values[0], "@") {
				err = errors.New("--upstream-proxy has a password, which would be written to the manifest; pass it to the pods as REPRISE_UPSTREAM_PROXY")
			}
			for _, value := range values {
				if own.Lookup(f.Name) != nil || f.Name == "redis" {
					break
				}
				job.Args = append(job.Args, "--"+f.Name+"="+value)
				for _, word := range kubernetes.SplitArgument(value) {
					if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
						job.Files = append(job.Files, word)
					}
				}
			}
		})
		if err != nil {
			return err
		}
		job.Redis, l.coordination.Redis, l.usesLoadSection = l.coordination.Redis, "", l.usesLoadSection || !l.isRequested()
		config, err := a.loadConfig(names, &r, &l)
		if err != nil {
			return err
		}
		test, err := load.New(config)
		if err != nil {
			return err
		}
		for i, name := range names {
			if !scenario.IsFile(name) {
				names[i] = storage.Path(name)
			}
		}
		job.Name, job.Args, job.Files = cmp.Or(job.Name, test.Report().Name), append(names, job.Args...), append(job.Files, names...)
		if r.environment.file != "" {
			job.Files = append(job.Files, r.environment.file)
		}
		for _, s := range config.Scenarios {
			files, err := s.Plan.Scenario().Files()
			if err != nil {
				return err
			}
			job.Files = append(job.Files, files...)
			if path := s.Plan.BaselinePath(); path != "" {
				job.Files = append(job.Files, path)
			}
		}
		if job.Image == "" {
			return errors.New("--image is empty; build one from Reprise's Dockerfile")
		}
		return job.Write(c.OutOrStdout())
	}
	return c
}
