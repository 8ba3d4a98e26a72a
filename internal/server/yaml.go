package server

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decode returns io.EOF for a file without a document.
func (c *Config) decode(text []byte) error {
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&first); err != nil {
		return err
	} else if err := checkKeys(&first); err != nil {
		return err
	} else if decoder.Decode(&second) == nil && second.Content[0].Tag != "!!null" {
		return fmt.Errorf("line %d: a second document begins; remove the --- before it", second.Content[0].Line)
	}
	decoder = yaml.NewDecoder(bytes.NewReader(text)) // a node can't refuse unknown keys
	decoder.KnownFields(true)
	return decoder.Decode(c)
}

// checkKeys goes first, since the decoder compares every two keys and keeps a complaint for each pair that agrees.
func checkKeys(node *yaml.Node) error {
	const mostKeys = 100
	lines := map[string]int{}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; isKey {
			if line, isTaken := lines[child.Value]; isTaken {
				return fmt.Errorf("line %d: the key %s is on line %d too; remove one", child.Line, child.Value, line)
			} else if len(lines) == mostKeys {
				return fmt.Errorf("line %d: its section has over %d keys", child.Line, mostKeys)
			}
			lines[child.Value] = child.Line
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

// inUsersWords leaves Go's types and the parser's terms out of the first of the decoder's complaints.
func inUsersWords(err error) string {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if many, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = many.Errors[0]
	}
	text = strings.NewReplacer(
		"found character that cannot start any token", "a tab or a sign such as @ or % starts a value; indent with spaces, and put such a value in quotes",
		"mapping values are not allowed in this context", "a colon is out of place; check the indentation, and that a plain space follows each key's colon here and above",
	).Replace(text)
	text = regexp.MustCompile(`(?s)field (.*) not found in type .*`).ReplaceAllString(text, "there is no key $1 here")
	return regexp.MustCompile(`(?s)cannot unmarshal !!\w+ ?(.*) into (\[\])?.*`).ReplaceAllStringFunc(text, func(complaint string) string {
		switch goType := complaint[strings.LastIndexByte(complaint, ' ')+1:]; {
		case strings.Contains(complaint, " into []") || strings.HasSuffix(goType, "networks"):
			return "it needs a list, like [a, b]"
		case goType == "bool":
			return "it needs true or false"
		case goType == "int" || goType == "uint64":
			return "it needs a whole number, like 1000, without quotes"
		case goType == "float64":
			return "it needs a number, like 3.5, without quotes"
		}
		return "its key takes another kind of value"
	})
}
