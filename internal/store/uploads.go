package store

import (
	"cmp"
	"encoding/json"
)

// AddUpload leaves the warnings out, since they may name a UE or a session, and a receipt is nobody's to be erased with.
func (w *Writer) AddUpload(key string, u Upload) error {
	u.Warnings = nil
	return Uploads.Add(w, key, u)
}

// dropWarnings rewrites the receipts that a database holds with theirs, within Edit.
func (w *Writer) dropWarnings() error {
	var key string
	var body []byte
	warned := map[string]Upload{}
	err := w.tx.Query(w.ctx, with("SELECT name, body FROM "+documentsTable+" WHERE kind = ?", Uploads.Kind), []any{&key, &body}, func() error {
		var u Upload
		err := json.Unmarshal(body, &u)
		if u.Warnings != nil {
			warned[key] = u
		}
		return err
	})
	for key, u := range warned {
		err = cmp.Or(err, Uploads.Delete(w, key), w.AddUpload(key, u))
	}
	return err
}
