package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/json"
	"slices"
	"strings"
)

// A Collection is small records of one kind, by name, as JSON.
type Collection[T any] struct{ Kind string }

// A Personal document is about a subscriber, and is erased with them.
type Personal interface{ Subscriber() string }

// A Source is a Store, or a Writer, which sees its own changes too.
type Source interface{ reader() Reader }

func (s *Store) reader() Reader  { return s.engine }
func (w *Writer) reader() Reader { return w.tx }

func (c Collection[T]) named(name string) SQL { return with("kind = ? AND name = ?", c.Kind, name) }

func (c Collection[T]) find(ctx context.Context, from Source, where SQL, after string) (all []T, err error) {
	var body []byte
	err = from.reader().Query(ctx, where.around("SELECT body FROM "+documentsTable+" WHERE ", after), []any{&body}, func() error {
		var document T
		err := json.Unmarshal(body, &document)
		all = append(all, document)
		return err
	})
	return all, err
}

// Get reports whether there is one of that name.
func (c Collection[T]) Get(ctx context.Context, from Source, name string) (document T, isFound bool, err error) {
	all, err := c.find(ctx, from, c.named(name), " ORDER BY batch DESC")
	if len(all) == 0 {
		return document, false, err
	}
	return all[0], true, err
}

// All returns them by name.
func (c Collection[T]) All(ctx context.Context, from Source) ([]T, error) {
	return c.find(ctx, from, with("kind = ?", c.Kind), " ORDER BY name")
}

// Add writes a document whose name is new.
func (c Collection[T]) Add(w *Writer, name string, document T) error {
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	var id int64
	if personal, ok := any(document).(Personal); ok {
		id = idOf(personal.Subscriber())
	}
	return w.tx.Append(documentsTable, []driver.Value{w.batch, c.Kind, name, id, body})
}

// Put adds or replaces a document, within Edit.
func (c Collection[T]) Put(w *Writer, name string, document T) error {
	if err := c.Delete(w, name); err != nil {
		return err
	}
	return c.Add(w, name, document)
}

// Delete removes some documents, within Edit.
func (c Collection[T]) Delete(w *Writer, names ...string) error {
	for few := range slices.Chunk(names, 500) {
		where := with("kind = ? AND name IN (?"+strings.Repeat(",?", len(few)-1)+")", c.Kind)
		for _, name := range few {
			where.Args = append(where.Args, name)
		}
		if err := w.tx.Delete(w.ctx, documentsTable, where); err != nil {
			return err
		}
	}
	return nil
}

// Trim keeps the documents with the last so many names, within Edit.
func (c Collection[T]) Trim(w *Writer, most int) error {
	names, err := valuesOf[string](w.ctx, w.tx, with("SELECT name FROM "+documentsTable+" WHERE kind = ? ORDER BY name", c.Kind))
	return cmp.Or(err, c.Delete(w, names[:max(len(names)-most, 0)]...))
}

// Save is Put in a transaction of its own.
func (c Collection[T]) Save(ctx context.Context, s *Store, name string, document T) error {
	return s.Edit(ctx, func(w *Writer) error { return c.Put(w, name, document) })
}

// Remove is Delete in a transaction of its own. It reports whether there was one.
func (c Collection[T]) Remove(ctx context.Context, s *Store, name string) (wasFound bool, err error) {
	err = s.Edit(ctx, func(w *Writer) (err error) {
		if _, wasFound, err = c.Get(ctx, w, name); err != nil {
			return err
		}
		return c.Delete(w, name)
	})
	return wasFound, err
}

// Edit is Write for what replaces or removes documents. Edits take turns, and are tried on a nearly full disk too.
func (s *Store) Edit(ctx context.Context, write func(*Writer) error) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	s.writing.RLock()
	defer s.writing.RUnlock()
	return s.transact(ctx, write)
}
