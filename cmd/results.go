package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/replay/report"
)

func readResult(path string) (*report.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := report.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func newCompareCommand() *cobra.Command {
	var tolerance string
	var asJSON, check bool
	c := &cobra.Command{
		Use:   "compare BEFORE.json AFTER.json",
		Short: "Show what changed between two load tests",
		Example: `  reprise replay checkout --users 50 --duration 1m --json > after.json
  reprise compare before.json after.json
  reprise compare before.json after.json --check --tolerance 20%`,
		Args: cobra.ExactArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			percent, err := strconv.ParseFloat(strings.TrimRight(tolerance, "% "), 64)
			if err != nil || !(percent >= 0) {
				return fmt.Errorf("invalid --tolerance %q: expected a percentage, such as 10%%", tolerance)
			}
			var runs [2]*report.Report
			for i, path := range args {
				if runs[i], err = readResult(path); err != nil {
					return err
				}
			}
			comparison := report.Compare(runs[0], runs[1], percent/100)
			if asJSON {
				err = json.NewEncoder(c.OutOrStdout()).Encode(comparison)
			} else {
				err = comparison.WriteText(c.OutOrStdout())
			}
			if err == nil && check && comparison.Worse > 0 {
				return errFailed
			}
			return err
		},
	}
	c.Flags().StringVar(&tolerance, "tolerance", "10%", "a change of up to this `PERCENTAGE` is neither better nor worse")
	c.Flags().BoolVar(&check, "check", false, "exit with 1 if anything got worse")
	c.Flags().BoolVar(&asJSON, "json", false, "print the comparison as one JSON object")
	return c
}

func newReportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "report RESULT.json",
		Short:   "Generate the HTML report of a load test from its JSON, or from a log that contains it",
		Example: "  reprise report result.json > load.html",
		Args:    cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			r, err := readResult(args[0])
			if err != nil {
				return err
			}
			return r.WriteHTML(c.OutOrStdout())
		},
	}
}
