package grpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
)

// The field numbers of the reflection messages, which are equal in v1 and v1alpha.
const (
	fileByNameField   = 3
	fileBySymbolField = 4
	listServicesField = 7

	filesResponseField    = 4
	servicesResponseField = 6
	errorResponseField    = 7
)

// maxFiles bounds the number of files that a server can cause the client to request.
const maxFiles = 10000

var errNoReflection = errors.New("the server does not support reflection; pass its schema with --proto")

type reflector struct {
	client *http.Client
	url    string
	files  []*descriptorpb.FileDescriptorProto
	known  map[string]bool // the names of the files received or requested
}

// Reflect fetches the files that define a gRPC server's services. address is HOST:PORT or
// http://HOST:PORT for cleartext, or https://HOST[:PORT].
func Reflect(ctx context.Context, address string) ([]*descriptorpb.FileDescriptorProto, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	transport := new(netio.Dialer).NewTransport(ctx, netio.OnlyHTTP2)
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return errNoReflection }}
	for _, version := range []string{"v1", "v1alpha"} {
		r := reflector{client: client, known: map[string]bool{}}
		r.url = strings.TrimSuffix(address, "/") + "/grpc.reflection." + version + ".ServerReflection/ServerReflectionInfo"
		if err := r.fetchAll(ctx); !errors.Is(err, errNoReflection) {
			return r.files, err
		}
	}
	return nil, errNoReflection
}

func (r *reflector) fetchAll(ctx context.Context) error {
	response, err := r.call(ctx, listServicesField, "*")
	if err != nil {
		return err
	}
	if failure := findFields(response, errorResponseField, 2); len(failure) > 0 {
		return fmt.Errorf("the server lists no services: %q", failure[0])
	}
	for _, service := range findFields(response, servicesResponseField, 1, 1) {
		if err := r.fetchFiles(ctx, fileBySymbolField, string(service)); err != nil {
			return err
		}
	}
	// Most servers send a file with all its imports, but that is not required.
	for i := 0; i < len(r.files); i++ {
		for _, name := range r.files[i].GetDependency() {
			if !r.known[name] {
				if err := r.fetchFiles(ctx, fileByNameField, name); err != nil {
					return err
				}
				r.known[name] = true
			}
		}
	}
	if len(r.files) == 0 {
		return errNoReflection
	}
	return nil
}

// fetchFiles stores the files of one response. Types from a file that the server lacks remain
// unnamed.
func (r *reflector) fetchFiles(ctx context.Context, requestField protowire.Number, name string) error {
	response, err := r.call(ctx, requestField, name)
	for _, data := range findFields(response, filesResponseField, 1) {
		file := new(descriptorpb.FileDescriptorProto)
		if err := proto.Unmarshal(data, file); err != nil {
			return fmt.Errorf("the descriptor of %s: %w", name, err)
		}
		if !r.known[file.GetName()] {
			r.known[file.GetName()], r.files = true, append(r.files, file)
		}
	}
	if len(r.known) > maxFiles {
		return fmt.Errorf("the schema has more than %d files", maxFiles)
	}
	return err
}

// call sends one request message and returns the response message.
func (r *reflector) call(ctx context.Context, requestField protowire.Number, name string) ([]byte, error) {
	frame := protowire.AppendString(protowire.AppendTag(make([]byte, prefixSize), requestField, protowire.BytesType), name)
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-prefixSize))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(frame))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("Te", "trailers")
	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, codecs.MaxSize))
	const unimplemented = "12"
	switch status := cmp.Or(response.Header.Get("Grpc-Status"), response.Trailer.Get("Grpc-Status")); {
	case err != nil:
		return nil, err
	case status == unimplemented, response.StatusCode == http.StatusNotFound:
		return nil, errNoReflection
	case status != "0" || len(body) < prefixSize:
		message := cmp.Or(response.Header.Get("Grpc-Message"), response.Trailer.Get("Grpc-Message"))
		return nil, fmt.Errorf("the server returned HTTP %d with grpc-status %q and grpc-message %q", response.StatusCode, status, message)
	}
	return body[prefixSize:], nil
}

// findFields returns the content of the fields at a path of field numbers.
func findFields(message []byte, path ...protowire.Number) (found [][]byte) {
	if len(path) == 0 {
		return [][]byte{message}
	}
	for {
		number, wire, size := protowire.ConsumeField(message)
		if size < 0 {
			return found
		}
		if number == path[0] && wire == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			content, _ := protowire.ConsumeBytes(message[tagSize:])
			found = append(found, findFields(content, path[1:]...)...)
		}
		message = message[size:]
	}
}
