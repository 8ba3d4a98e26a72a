package store

import (
	"bytes"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A spool's file is an S2 stream of the format's version, rows, and endOfRows. A row is its table's place in the schema and its cells
// but the batch: an integer as a varint, and text as its length and its bytes.

const endOfRows = 0xff

// A recording is a transaction that only takes rows.
type recording struct {
	Transaction
	out    *s2.Writer
	name   string
	place  int
	buffer []byte
}

func record(to io.Writer, s *Store, write func(*Writer) error) error {
	r := &recording{out: s2.NewWriter(to, s2.WriterConcurrency(1))}
	w := &Writer{store: s, tx: r, batch: int64(0)}
	for l := range w.marks { // what is late shows only when it is sent
		w.marks[l] = -none
	}
	return errors.Join(r.write(Version), write(w), r.write(endOfRows), r.out.Close())
}

func (r *recording) write(b ...byte) error {
	_, err := r.out.Write(b)
	return err
}

func (r *recording) Append(table string, row []driver.Value) error {
	if table != r.name {
		r.name, r.place = table, slices.IndexFunc(Schema(), func(t Table) bool { return t.Name == table })
	}
	b := r.buffer[:0]
	b = append(b, byte(r.place))
	for _, value := range row[1:] {
		switch value := value.(type) {
		case int64:
			b = binary.AppendVarint(b, value)
		case string:
			b = append(binary.AppendVarint(b, int64(len(value))), value...)
		case []byte:
			b = append(binary.AppendVarint(b, int64(len(value))), value...)
		}
	}
	r.buffer = b
	return r.write(b...)
}

var (
	errDamaged = errors.New("it is damaged")
	errLater   = errors.New("a later release wrote it; upgrade qoescope")
)

// play hands over the rows of a file, with a batch. It unpacks them into room, so each must not keep one.
func play(file []byte, room *bytes.Buffer, batch driver.Value, each func(*Table, []driver.Value) error) error {
	const largest = 4 << 30
	room.Reset()
	_, err := room.ReadFrom(io.LimitReader(s2.NewReader(bytes.NewReader(file)), largest))
	rest := room.Bytes()
	if err != nil || len(rest) == 0 {
		return errDamaged
	} else if rest[0] > Version {
		return errLater
	}
	var row []driver.Value
	for rest = rest[1:]; !bytes.Equal(rest, []byte{endOfRows}); {
		if len(rest) == 0 || int(rest[0]) >= len(Schema()) {
			return errDamaged
		}
		t := &Schema()[rest[0]]
		row, rest = append(row[:0], batch), rest[1:]
		for i := 1; i < len(t.Columns); i++ {
			n, size := binary.Varint(rest)
			end := size
			if t.Columns[i].Type != Integer {
				end += int(min(uint64(n), largest))
			}
			if size <= 0 || end > len(rest) {
				return errDamaged
			}
			row, rest = append(row, t.cell(i, n, rest[size:end])), rest[end:]
		}
		if err := each(t, row); err != nil {
			return err
		}
	}
	return nil
}
