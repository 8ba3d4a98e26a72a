//go:build cgo

package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/qoescope/qoescope/internal/testenv"
)

// chdbModules is where the npm package is installed.
var chdbModules = testenv.Repository("bin/node_modules")

// A chdb is the current ClickHouse, which serves no port, as a link and as the least of a driver that database/sql takes.
type chdb struct {
	driver.Conn
	process *exec.Cmd
	mutex   sync.Mutex
	asks    *json.Encoder
	answers *json.Decoder
	db      *sql.DB
}

func startChdb(folder string) (*chdb, error) {
	c := &chdb{process: exec.Command("node", "testdata/chdb.js", folder)}
	c.process.Env, c.process.Stderr = append(os.Environ(), "NODE_PATH="+chdbModules), os.Stderr
	in, inErr := c.process.StdinPipe()
	out, outErr := c.process.StdoutPipe()
	c.asks, c.answers, c.db = json.NewEncoder(in), json.NewDecoder(out), sql.OpenDB(c)
	c.answers.UseNumber()
	return c, cmp.Or(inErr, outErr, c.process.Start())
}

func (c *chdb) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (*chdb) Driver() driver.Driver                          { return nil }
func (*chdb) Close() error                                   { return nil }
func (*chdb) close() error                                   { return nil }

func (c *chdb) QueryContext(_ context.Context, statement string, _ []driver.NamedValue) (driver.Rows, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	answer := new(chdbAnswer)
	if err := cmp.Or(c.asks.Encode(statement), c.answers.Decode(answer)); err != nil || answer.Error == "" {
		return answer, err
	}
	return nil, fmt.Errorf("%.600s: %.1000w", statement, errors.New(answer.Error))
}

type chdbAnswer struct {
	Rows  [][]any
	Error string
}

func (*chdbAnswer) Close() error { return nil }

func (a *chdbAnswer) Columns() []string {
	if len(a.Rows) == 0 {
		return nil
	}
	return make([]string, len(a.Rows[0]))
}

func (a *chdbAnswer) Next(row []driver.Value) error {
	if len(a.Rows) == 0 {
		return io.EOF
	}
	for i, cell := range a.Rows[0] {
		row[i] = fmt.Sprint(cell)
		if list, isList := cell.([]any); isList {
			numbers := make([]uint64, len(list))
			for j := range list {
				numbers[j], _ = strconv.ParseUint(fmt.Sprint(list[j]), 10, 64)
			}
			row[i] = numbers
		}
	}
	a.Rows = a.Rows[1:]
	return nil
}

func (c *chdb) Query(ctx context.Context, query SQL, into []any, each func() error) error {
	rows, err := c.db.QueryContext(ctx, query.bound())
	return scan(rows, err, into, each)
}

func (c *chdb) exec(ctx context.Context, statement string, _ int) error {
	return c.Query(ctx, with(statement), nil, nothing)
}

func (c *chdb) insert(ctx context.Context, table string, names []string, columns []any, _ int) error {
	statement := fmt.Appendf(nil, "INSERT INTO %s (%s) VALUES ", table, strings.Join(names, ", "))
	for row := range reflect.ValueOf(columns[0]).Len() {
		cells := make([]string, len(columns))
		for i, column := range columns {
			if texts, isText := column.([]string); isText {
				cells[i] = literal(texts[row])
			} else {
				cells[i] = strings.ReplaceAll(fmt.Sprint(reflect.ValueOf(column).Index(row)), " ", ",")
			}
		}
		statement = fmt.Appendf(statement, "(%s) ", strings.Join(cells, ","))
	}
	return c.exec(ctx, string(statement), 0)
}
