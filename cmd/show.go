package cmd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

type showFlags struct {
	json, curl bool
	body       string
}

func (a *app) newShowCommand() *cobra.Command {
	var f showFlags
	c := &cobra.Command{
		Use:   "show NAME [N]",
		Short: "List a session's exchanges, or print one as XML",
		Long:  "List a session's exchanges, or print one as XML. It works during a recording, and shows secrets as they were sent.",
		Example: `  reprise show checkout
  reprise show checkout 12
  reprise show checkout 12 --curl
  reprise show checkout 14 --body response > invoice.pdf`,
		Args:              requireArgumentCount(1, 2),
		ValidArgsFunction: completeSession,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 1 && (f.curl || f.body != "") {
				return fmt.Errorf("--curl and --body need the number of an exchange; this lists them: reprise show %s", shellquote.Path(args[0]))
			}
			return withSession(c, args[0], func(r *storage.Reader, out io.Writer) error {
				if len(args) == 1 {
					return f.list(c, r, out)
				}
				id, err := strconv.Atoi(args[1])
				if err != nil {
					return fmt.Errorf("invalid exchange number %q: expected an integer; 'reprise search' finds text", args[1])
				}
				return a.showExchange(c, f, r, id, out)
			})
		},
	}
	c.Flags().BoolVar(&f.json, "json", false, "print one JSON object per exchange")
	c.Flags().BoolVar(&f.curl, "curl", false, "print the request as a curl command")
	c.Flags().StringVar(&f.body, "body", "", "print the bytes of the `request` or response body")
	c.MarkFlagsMutuallyExclusive("json", "curl", "body")
	a.codecs.register(c)
	return c
}

// withSession runs f with an open session and buffered standard output.
func withSession(c *cobra.Command, name string, f func(*storage.Reader, io.Writer) error) error {
	r, err := storage.Open(name)
	if err != nil {
		return err
	}
	defer r.Close()
	out := bufio.NewWriterSize(c.OutOrStdout(), 64<<10)
	return errors.Join(f(r, out), out.Flush())
}

func forEachExchange(ctx context.Context, r *storage.Reader, detail storage.Detail, f func(*session.Exchange) error) error {
	for x, err := range r.All(detail) {
		if err == nil {
			err = f(x)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (f showFlags) list(c *cobra.Command, r *storage.Reader, out io.Writer) error {
	info, marks := r.Info(), inspect.Marks{Pending: r.Marks()}
	for _, note := range info.Notes {
		c.PrintErrln("Note:", printable.Line(note))
	}
	switch {
	case !info.Finished && !r.Live():
		c.PrintErrln("Note: this recording was interrupted; its last second may be missing.")
	case info.Count == 0:
		c.PrintErrln("No exchanges are recorded.")
	}
	showMarks := func(due []session.Mark) {
		for _, m := range due {
			if !f.json {
				fmt.Fprintf(out, "-- %s: %s\n", printable.Line(string(m.Kind)), printable.Line(m.Text))
			}
		}
	}
	width := len(strconv.Itoa(info.Count))
	err := forEachExchange(c.Context(), r, storage.Headers, func(x *session.Exchange) error {
		showMarks(marks.Until(x.Start))
		s := inspect.Summarize(x)
		s.Step, s.Messages = marks.Step, r.MessageCount(x.ID)
		if f.json {
			return writeJSONLine(out, s)
		}
		size, failure := printable.Size(s.ResponseSize), ""
		if s.Messages > 0 {
			size = strconv.Itoa(s.Messages) + " msg"
		}
		if s.Failure != "" {
			failure = "  (" + s.Failure + ")"
		}
		_, err := fmt.Fprintf(out, "%*d  %-6s %8s %7s  %s\n", width, x.ID, inspect.FormatOutcome(x), size, inspect.FormatDuration(x.Timing.End),
			printable.Line(fmt.Sprintf("%-36s  %s%s", s.Name, s.URL, failure)))
		return err
	})
	showMarks(marks.Pending)
	return err
}

func (a *app) showExchange(c *cobra.Command, f showFlags, r *storage.Reader, id int, out io.Writer) error {
	x, err := r.Exchange(id)
	if err != nil {
		return err
	}
	switch {
	case f.body != "":
		return showBody(c, x, f.body, out)
	case f.curl:
		command, err := inspect.FormatCurlCommand(x, r.Path())
		if err == nil {
			_, err = fmt.Fprintln(out, command)
		}
		return err
	}
	binder, err := a.getBinder()
	if err != nil {
		return err
	}
	ctx := binder.NewContext()
	defer ctx.Close()
	xml := string(codecs.AppendXML(nil, inspect.BuildView(ctx, x)))
	if f.json {
		return writeJSONLine(out, struct {
			inspect.Summary
			XML string `json:"xml"`
		}{inspect.Summarize(x), xml})
	}
	_, err = io.WriteString(out, printable.XML(xml))
	return err
}

// showBody writes a request's body as it was sent, and a response's decompressed.
func showBody(c *cobra.Command, x *session.Exchange, side string, out io.Writer) error {
	body, encoding := &x.Request.Body, ""
	switch {
	case side == "response" && x.Response != nil:
		body, encoding = &x.Response.Body, x.Response.Header.Get("Content-Encoding")
	case side == "response":
		return fmt.Errorf("exchange %d has no response", x.ID)
	case side != "request":
		return fmt.Errorf("invalid --body %q: expected request or response", side)
	}
	if encoding != "" {
		data, err := codecs.Inflate(encoding, body.Data)
		if err != nil || !body.Loaded() {
			c.PrintErrf("The body is truncated or too large to decompress, and is written in its encoding, %s.\n", printable.Line(encoding))
		} else {
			*body = session.NewBody(data)
		}
	}
	src, err := body.Open()
	if err != nil {
		return err
	}
	defer src.Close()
	if !isTerminal(c.OutOrStdout()) {
		_, err = io.Copy(out, src)
		return err
	}
	text, err := io.ReadAll(io.LimitReader(src, storage.MaxLoaded))
	if bytes.IndexByte(text, 0) >= 0 || len(text) == storage.MaxLoaded {
		return errors.New("the body is binary or too large for a terminal; redirect it to a file with '> FILE'")
	}
	fmt.Fprintln(out, printable.Text(strings.ReplaceAll(string(text), "\r\n", "\n")))
	return err
}

func newSearchCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:               "search NAME TEXT",
		Short:             "Find text in a session's URLs, headers, bodies and messages",
		Long:              "Find text in a session's URLs, headers, bodies and messages, in any letter case, as sent or as decoded.",
		Example:           "  reprise search checkout 'out of stock'",
		Args:              requireArgumentCount(2, 2),
		ValidArgsFunction: completeSession,
		RunE: func(c *cobra.Command, args []string) error {
			if strings.TrimSpace(args[1]) == "" {
				return errors.New("the text to search for is empty")
			}
			query, found := inspect.NewQuery(args[1]), false
			err := withSession(c, args[0], func(r *storage.Reader, out io.Writer) error {
				show := func(id int, name string, hit inspect.Hit) {
					found = true
					if asJSON {
						_ = writeJSONLine(out, struct { // Flush reports it
							ID   int    `json:"id,omitempty"`
							Name string `json:"name,omitempty"`
							inspect.Hit
						}{id, name, hit})
					} else if id == 0 {
						fmt.Fprintln(out, printable.Line("-- "+hit.Where+": "+hit.Excerpt))
					} else {
						fmt.Fprintln(out, printable.Line(fmt.Sprintf("%d  %s  %s: %s", id, name, hit.Where, hit.Excerpt)))
					}
				}
				for _, m := range r.Marks() {
					if excerpt := query.FindIn(m.Text); excerpt != "" {
						show(0, "", inspect.Hit{Where: string(m.Kind), Excerpt: excerpt})
					}
				}
				return forEachExchange(c.Context(), r, storage.XML, func(x *session.Exchange) error {
					hits, err := query.Find(x)
					for _, hit := range hits {
						show(x.ID, inspect.Name(x), hit)
					}
					return err
				})
			})
			if err == nil && !found {
				c.PrintErrf("%q does not occur in %s.\n", args[1], args[0])
			}
			return err
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per match")
	return c
}
