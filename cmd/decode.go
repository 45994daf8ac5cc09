package cmd

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

func (a *app) newCodecCommands() []*cobra.Command {
	return []*cobra.Command{a.newDecodeCommand(), a.newEncodeCommand(), a.newCodecsCommand()}
}

// entityFlags describe the source or destination of the bytes on standard input.
type entityFlags struct {
	contentType, target string
	headers             []string
	response            bool
}

func (f *entityFlags) register(c *cobra.Command) {
	c.Flags().StringVar(&f.contentType, "content-type", "", "the body's Content-Type")
	c.Flags().StringArrayVar(&f.headers, "header", nil, "a header of the body, as `'Name: value'` (repeatable)")
	c.Flags().StringVar(&f.target, "path", "", "the request path, which selects a gRPC method in the schema")
	c.Flags().BoolVar(&f.response, "response", false, "the body is a response")
}

func (f *entityFlags) newEntity() (*codecs.Entity, error) {
	e := &codecs.Entity{Kind: session.HTTP, From: session.Client, Target: f.target}
	if f.response {
		e.From, e.Status = session.Server, 200
	}
	for _, line := range f.headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, fmt.Errorf("invalid --header %q: expected 'Name: value'", line)
		}
		e.Header = append(e.Header, session.Field{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)})
	}
	if f.contentType != "" {
		e.Header = e.Header.With("Content-Type", f.contentType)
	}
	return e, nil
}

// completeFilterCommand completes a command that converts up to limit bytes of standard input.
func (a *app) completeFilterCommand(c *cobra.Command, limit int64, convert func(*codecs.Context, *codecs.Entity, []byte) ([]byte, error)) *cobra.Command {
	var flags entityFlags
	flags.register(c)
	a.codecs.register(c)
	c.Args = cobra.NoArgs
	c.RunE = func(c *cobra.Command, _ []string) error {
		e, err := flags.newEntity()
		if err != nil {
			return err
		}
		binder, err := a.getBinder()
		if err != nil {
			return err
		}
		stdin := makeInterruptible(c.Context(), c.InOrStdin())
		defer stdin.Close()
		input, err := io.ReadAll(io.LimitReader(stdin, limit+1))
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		if int64(len(input)) > limit {
			return fmt.Errorf("standard input is larger than the limit of %d MiB", limit>>20)
		}
		ctx := binder.NewContext()
		defer ctx.Close()
		output, err := convert(ctx, e, input)
		if err == nil {
			_, err = c.OutOrStdout().Write(output)
		}
		return err
	}
	return c
}

func (a *app) newDecodeCommand() *cobra.Command {
	var codec string
	c := &cobra.Command{
		Use:   "decode",
		Short: "Decode a body from standard input to editable XML",
		Example: `  reprise decode --content-type application/x-msgpack < body.bin > body.xml
  reprise decode --codec protobuf --proto shop.proto --message shop.Order < order.bin`,
	}
	c.Flags().StringVar(&codec, "codec", "", "the codec, if it cannot be detected from the content type or the content")
	return a.completeFilterCommand(c, codecs.MaxSize, func(ctx *codecs.Context, e *codecs.Entity, input []byte) (_ []byte, err error) {
		var d *codecs.Document
		if e.Body = input; codec != "" {
			d, err = ctx.DecodeAs(codec, e)
		} else if d, err = ctx.Decode(e); errors.Is(err, codecs.ErrNoCodec) {
			err = fmt.Errorf("%w; pass --content-type, or --codec with one of: %s", err, strings.Join(ctx.Binder().Names(), ", "))
		}
		if err != nil {
			return nil, err
		}
		return codecs.AppendXML(make([]byte, 0, 3*len(d.Source)), d.Root), nil
	})
}

func (a *app) newEncodeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "encode",
		Short: "Encode XML from standard input to a body",
		Example: `  reprise encode < body.xml > body.bin
  reprise encode --proto shop.proto --header 'Content-Encoding: gzip' < order.xml`,
	}
	return a.completeFilterCommand(c, 16*codecs.MaxSize, func(ctx *codecs.Context, e *codecs.Entity, input []byte) ([]byte, error) {
		root, err := codecs.ParseXML(input)
		if err != nil {
			return nil, err
		}
		return ctx.Encode(e, root)
	})
}
