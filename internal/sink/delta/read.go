package delta

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/batch"
	"github.com/lakeload/lakeload/internal/sink"
)

// Schema implements [sink.Sink]. It gives the source's names, and leaves out the
// history columns and those of a type that lakeload lacks.
func (s *Sink) Schema(ctx context.Context) (batch.Schema, error) {
	_, cs, err := s.readable(ctx)
	return slices.DeleteFunc(cs.inSource(), func(f batch.Field) bool { return f.Kind == "" }), err
}

// Read implements [sink.Sink]. Of a table with history it gives the current versions,
// or all of them if schema asks for a history column.
func (s *Sink) Read(ctx context.Context, schema batch.Schema, emit batch.Emit) error {
	snap, cs, err := s.readable(ctx)
	if err != nil {
		return err
	}
	stored, onlyCurrent := slices.Clone(schema), cs.hasHistory()
	for i, field := range schema {
		stored[i].Name = "(absent)" // no Delta column has such a name
		if at := cs.index(field.Name); at >= 0 {
			stored[i].Name, onlyCurrent = cs[at].stored, onlyCurrent && !cs[at].versioning
		}
	}
	if onlyCurrent {
		stored = append(stored, cs[cs.history(sink.IsCurrent)].inFile())
		emit = whereLast(stored, emit)
	}
	for _, f := range snap.live() {
		file, err := s.open(ctx, *f)
		if err != nil {
			return err
		}
		if err := file.Read(ctx, stored, emit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) readable(ctx context.Context) (*snapshot, columns, error) {
	snap, err := s.snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := snap.checkReadable(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", s.folder, err)
	}
	cs, err := snap.columns()
	return snap, cs, err
}

// whereLast passes on the rows whose last column is true, without that column.
func whereLast(schema batch.Schema, emit batch.Emit) batch.Emit {
	last := len(schema) - 1
	out := batch.New(last)
	return func(b *batch.Batch) error {
		if b.Keep(schema, trueRows(&b.Columns[last])); b.Rows == 0 {
			return nil
		}
		// Swapped, not shared, because emit may keep the buffers.
		for i := range last {
			out.Columns[i], b.Columns[i] = b.Columns[i], out.Columns[i]
		}
		out.Rows = b.Rows
		return emit(out)
	}
}
