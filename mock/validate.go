package mock

import (
	"fmt"

	"github.com/reprise/reprise/mock/internal/openapi"
	"github.com/reprise/reprise/mock/rule"
)

// Validate compiles the sockets and rules of a file without opening a port, and returns the first
// error. It uses o.Binder and o.Dir.
func Validate(f *rule.File, o Options) error {
	s := newServer(o)
	defer s.stop()
	if err := s.compileSockets(f); err != nil {
		return err
	}
	_, err := s.rules.compileEdit(&ruleEdit{Put: f.Rules, Trusted: true})
	return err
}

func (s *Server) compileSockets(f *rule.File) (err error) {
	for name, config := range f.Sockets {
		if s.sockets[name], err = newSocket(name, config, s.options.Binder); err != nil {
			return fmt.Errorf("socket %s: %w", name, err)
		}
	}
	return nil
}

// RulesFromOpenAPI converts an OpenAPI 3 document, in YAML or JSON, to rules that respond with its
// examples, or with values generated from its schemas.
func RulesFromOpenAPI(document []byte) ([]rule.Rule, error) { return openapi.Convert(document) }
