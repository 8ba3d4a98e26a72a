package store

import (
	"bytes"
	"database/sql/driver"
	"errors"
	"testing"

	"github.com/klauspost/compress/s2"
)

// FuzzSpoolFile compresses what it is given, which would else never pass the checksum.
func FuzzSpoolFile(f *testing.F) {
	for place, table := range Schema() {
		f.Add(append(append([]byte{Version, byte(place)}, make([]byte, len(table.Columns)-1)...), endOfRows))
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		var file bytes.Buffer
		out := s2.NewWriter(&file, s2.WriterConcurrency(1), s2.WriterBlockSize(4<<10))
		if _, err := out.Write(contents); errors.Join(err, out.Close()) != nil {
			t.Fatal(err)
		}
		err := play(file.Bytes(), new(bytes.Buffer), int64(0), func(table *Table, row []driver.Value) error {
			if len(row) != len(table.Columns) {
				t.Errorf("a row of %s has %d cells", table.Name, len(row))
			}
			return nil
		})
		if err != nil && !errors.Is(err, errDamaged) && !errors.Is(err, errLater) {
			t.Error(err)
		}
	})
}
