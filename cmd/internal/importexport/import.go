package importexport

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
	"github.com/reprise/reprise/storage/har"
)

// Import creates the session name from input: a HAR file, a ZIP archive that contains one, a
// session file or a session in text form. attachments, which may be nil, has the files that a HAR
// refers to. The notes of the result report what the input lacks. On failure no session is created.
func Import(ctx context.Context, input io.Reader, attachments fs.FS, name string, binder *codecs.Binder) (session.Info, error) {
	if _, err := os.Stat(storage.Path(name)); err == nil {
		return session.Info{}, fmt.Errorf("%s already exists; choose another session name", storage.Path(name))
	}
	// Intermediate files are outside the session directory, so a killed import leaves none there.
	directory, err := os.MkdirTemp("", "reprise-import-")
	if err != nil {
		return session.Info{}, err
	}
	defer os.RemoveAll(directory)
	job := importJob{name, directory, binder}

	buffered := bufio.NewReader(input)
	prefix, _ := buffered.Peek(64) // the next read reports an error
	switch {
	case bytes.HasPrefix(prefix, []byte("PK\x03\x04")):
		return job.importZIP(ctx, buffered)
	case storage.HasSignature(prefix):
		return job.importSession(buffered)
	}
	return job.importHAR(ctx, buffered, attachments)
}

type importJob struct {
	name, temporaryDirectory string
	binder                   *codecs.Binder
}

// spoolInput copies input to a temporary file, for the formats that need random access.
func (j importJob) spoolInput(input io.Reader) (string, error) {
	file, err := os.Create(filepath.Join(j.temporaryDirectory, "input"))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, input)
	return file.Name(), errors.Join(err, file.Close())
}

func (j importJob) importSession(input io.Reader) (session.Info, error) {
	spooled, err := j.spoolInput(input)
	if err != nil {
		return session.Info{}, err
	}
	s, err := storage.Load(spooled)
	if err != nil {
		return session.Info{}, errors.New(strings.ReplaceAll(strings.TrimPrefix(err.Error(), spooled+": "), spooled, "FILE"))
	}
	decodeSession(s, j.binder)
	return s.Info, storage.Save(j.name, s)
}

func (j importJob) importZIP(ctx context.Context, input io.Reader) (session.Info, error) {
	spooled, err := j.spoolInput(input)
	if err != nil {
		return session.Info{}, err
	}
	archive, err := zip.OpenReader(spooled)
	if err != nil {
		return session.Info{}, fmt.Errorf("invalid ZIP archive: %w", err)
	}
	defer archive.Close()
	var names []string
	for _, file := range archive.File {
		if strings.EqualFold(path.Ext(file.Name), ".har") && !strings.HasPrefix(path.Base(file.Name), ".") {
			names = append(names, file.Name)
		}
	}
	if len(names) != 1 {
		return session.Info{}, fmt.Errorf("the ZIP archive contains %d .har files, expected 1; extract it and import a file", len(names))
	}
	file, err := archive.Open(names[0])
	if err != nil {
		return session.Info{}, err
	}
	defer file.Close()
	attachments, err := fs.Sub(archive, path.Dir(names[0]))
	if err != nil {
		return session.Info{}, err
	}
	return j.importHAR(ctx, file, attachments)
}

type entryStart struct {
	id    int
	start time.Time
}

// importHAR sorts through a temporary session, because the entries of a HAR are in any order and
// may not fit in memory.
func (j importJob) importHAR(ctx context.Context, input io.Reader, attachments fs.FS) (session.Info, error) {
	unsorted, err := storage.Create(filepath.Join(j.temporaryDirectory, "unsorted"))
	if err != nil {
		return session.Info{}, err
	}
	var order []entryStart
	archive, err := har.Read(input, attachments, func(x *session.Exchange) error {
		order = append(order, entryStart{x.ID, x.Start})
		return errors.Join(unsorted.PutAll(x), ctx.Err())
	})
	if err = cmp.Or(err, unsorted.Close()); err != nil {
		return session.Info{}, err
	}
	if len(order) == 0 {
		return session.Info{}, errors.New(strings.TrimSpace("it contains no valid HTTP request. " + strings.Join(archive.Warnings(), " ")))
	}
	slices.SortStableFunc(order, func(a, b entryStart) int { return a.start.Compare(b.start) })

	writer, err := storage.Create(j.name)
	if err != nil {
		return session.Info{}, err
	}
	for _, mark := range archive.Marks {
		writer.Mark(mark)
	}
	info := session.Info{Started: order[0].start, Notes: append(archive.Notes, archive.Warnings()...)}
	if info.Ended, err = j.copyExchanges(ctx, writer, unsorted.Path(), order); err == nil {
		writer.UpdateInfo(info)
		err = writer.Close()
	}
	if err != nil {
		writer.Discard()
	}
	return writer.Info(), err
}

// copyExchanges decodes and writes the exchanges of source in order, and returns when the last ended.
func (j importJob) copyExchanges(ctx context.Context, writer *storage.Writer, source string, order []entryStart) (ended time.Time, err error) {
	reader, err := storage.Open(source)
	if err != nil {
		return ended, err
	}
	defer reader.Close()
	decoder := recorder.NewDecoder(j.binder)
	defer decoder.Close()
	for index, entry := range order {
		x, err := reader.Read(entry.id, storage.Bodies)
		if err != nil {
			return ended, err
		}
		x.ID = index + 1
		decoder.DecodeExchange(x)
		if err := cmp.Or(writer.PutAll(x), ctx.Err()); err != nil {
			return ended, err
		}
		if x.End().After(ended) {
			ended = x.End()
		}
	}
	return ended, nil
}
