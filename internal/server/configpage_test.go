package server

import (
	"cmp"
	"encoding"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/testenv"
)

// addKeys adds each of a struct's values under its key in YAML, like tls.key.
func addKeys(values map[string]reflect.Value, prefix string, section reflect.Value) {
	for field, value := range section.Fields() {
		key := cmp.Or(field.Tag.Get("yaml"), strings.ToLower(field.Name))
		switch {
		case !field.IsExported() || key == "-":
		case value.Kind() == reflect.Struct && !reflect.PointerTo(field.Type).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
			addKeys(values, prefix+key+".", value)
		default:
			values[prefix+key] = value
		}
	}
}

// A default in code quotes is a value. One in words is worked out later, from the key's zero.
func TestThePageHasEveryKeyAndItsDefault(t *testing.T) {
	page, err := os.ReadFile(testenv.Repository("docs/configuration.md"))
	if err != nil {
		t.Fatal(err)
	}
	defaults, unlisted := DefaultConfig(), map[string]reflect.Value{}
	defaults.Probe = "" // each machine has its own
	addKeys(unlisted, "", reflect.ValueOf(defaults))
	keys, _, _ := strings.Cut(string(page), "## Environment")
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\| ?(.*?) \\|").FindAllStringSubmatch(keys, -1) {
		for key := range strings.SplitSeq(row[1], "`, `") {
			value, exists := unlisted[key]
			delete(unlisted, key)
			switch shown := row[2]; {
			case !exists:
				t.Errorf("%s is no key, or is listed twice", key)
			case strings.HasPrefix(shown, "`"):
				c, text := defaults, strings.Replace(key, ".", ":\n  ", 1)+": "+strings.Trim(shown, "`")
				if err := c.Read("config.yaml", strings.NewReader(text)); err != nil || !reflect.DeepEqual(c, defaults) {
					t.Errorf("%s is %v by default, not %s (error %v)", key, value, shown, err)
				}
			case !value.IsZero():
				t.Errorf("%s is %v by default, which the page doesn't say", key, value)
			}
		}
	}
	for key := range unlisted {
		t.Errorf("the page lacks %s", key)
	}
}
