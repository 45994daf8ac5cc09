package cmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/protobuf"
	"github.com/reprise/reprise/internal/formats/grpc"
)

// schemaTimeout bounds the total time to load schemas from files and servers.
const schemaTimeout = 30 * time.Second

// codecFlags are the flags of every command that decodes.
type codecFlags struct {
	protos, protoPaths, reflect []string
	message                     string
	plugins                     pluginFlags
}

func (f *codecFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringArrayVar(&f.protos, "proto", nil, "a protobuf schema: a .proto `FILE` or a descriptor set (repeatable)")
	flags.StringArrayVar(&f.protoPaths, "proto-path", nil, "a `DIRECTORY` in which to resolve the imports of .proto files (repeatable)")
	flags.StringArrayVar(&f.reflect, "reflect", nil, "fetch the schema from the gRPC server at `ADDR`: HOST:PORT, or https://HOST for TLS (repeatable)")
	flags.StringVar(&f.message, "message", "", "the protobuf message `TYPE` of bodies that belong to no method of the schema")
	f.plugins.register(c)
}

func (f *codecFlags) close() { f.plugins.close() }

// loadProtobuf returns the protobuf codec that the flags describe.
func (f *codecFlags) loadProtobuf() (protobuf.Codec, error) {
	ctx, cancel := context.WithTimeout(context.Background(), schemaTimeout)
	defer cancel()
	codec := protobuf.Codec{Message: f.message}
	if len(f.protos)+len(f.reflect) > 0 {
		codec.Schema = new(protobuf.Schema)
	}
	for _, path := range f.protos {
		if err := codec.Schema.Load(ctx, path, f.protoPaths); err != nil {
			return codec, fmt.Errorf("--proto: %w", err)
		}
	}
	for _, address := range f.reflect {
		files, err := grpc.Reflect(ctx, address)
		if err == nil {
			err = codec.Schema.AddDescriptors(files)
		}
		if err != nil {
			return codec, fmt.Errorf("--reflect %s: %w", address, err)
		}
	}
	if f.message != "" {
		if _, err := codec.Schema.Message(f.message); err != nil {
			return codec, fmt.Errorf("--message: %w", err)
		}
	}
	return codec, nil
}

// getBinder returns the built-in rules, then those of the flags and of a custom binary.
func (a *app) getBinder() (*codecs.Binder, error) {
	messages, err := a.codecs.loadProtobuf()
	if err != nil {
		return nil, err
	}
	b := builtin.WithSchema(messages)
	for _, bind := range a.custom {
		bind(b)
	}
	return b, a.codecs.plugins.bind(b)
}
