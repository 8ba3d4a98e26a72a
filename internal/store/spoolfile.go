package store

import (
	"bufio"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// A spool's file is a zstd stream of the format's version and then rows. A row is its table's place in the schema and its cells
// but the batch: an integer as a varint, and text as its length and its bytes.

// A recording is a transaction that only takes rows.
type recording struct {
	Transaction
	out    *bufio.Writer
	name   string
	place  int
	buffer []byte
}

func record(to io.Writer, s *Store, write func(*Writer) error) error {
	packed, _ := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)) // the options are good
	r := &recording{out: bufio.NewWriterSize(packed, 256<<10)}
	w := &Writer{store: s, tx: r, batch: int64(0)}
	for l := range w.marks { // what is late shows only when it is sent
		w.marks[l] = -none
	}
	return errors.Join(r.out.WriteByte(Version), write(w), r.out.Flush(), packed.Close())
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
	_, err := r.out.Write(b)
	return err
}

var (
	errDamaged = errors.New("it is damaged")
	errLater   = errors.New("a later release wrote it; upgrade qoescope")
)

// play hands over the rows of a file, with a batch.
func play(file []byte, batch driver.Value, each func(*Table, []driver.Value) error) error {
	const largest = 4 << 30
	unpacker, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largest), zstd.WithDecoderConcurrency(1)) // the options are good
	defer unpacker.Close()
	rest, err := unpacker.DecodeAll(file, nil)
	if err != nil || len(rest) == 0 {
		return errDamaged
	} else if rest[0] > Version {
		return errLater
	}
	var row []driver.Value
	for rest = rest[1:]; len(rest) > 0; {
		if int(rest[0]) >= len(Schema()) {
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
