package plugin

import (
	"errors"
	"regexp"

	"github.com/reprise/reprise/codecs"
)

var functionName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// bindFunctions adds the expression functions that the plug-in declared.
func (p *Plugin) bindFunctions(b *codecs.Binder) {
	for _, name := range p.description.Functions {
		b.BindFunction(name, func(args []string) (string, error) {
			c := &call{Op: "call", Function: name, Args: [][]byte{}}
			for _, arg := range args {
				c.Args = append(c.Args, []byte(arg))
			}
			w := p.acquire(p.codecWorkerCount)
			defer p.release(w)
			r, err := p.call(w, c, func(*process) error { return nil }, nil)
			if err != nil {
				return "", err
			}
			if r.Body == nil {
				return "", errors.New(`the plug-in's reply to "call" has no body`)
			}
			return string(r.Body), nil
		})
	}
}
