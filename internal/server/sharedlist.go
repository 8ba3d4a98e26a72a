package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/whole"
)

// A sharedList is the main server's file of subscribers, for the processes that have none of their own.
type sharedList struct {
	Name     string `json:"name"`
	Encoding string `json:"encoding"`
	Version  string `json:"version"`
	// File is sealed where there are pseudonyms.
	File []byte `json:"file"`
}

var (
	sharedLists = store.Collection[sharedList]{Kind: "subscribers"}
	// listVersions spare a download of the list to see that it is the same.
	listVersions = store.Collection[string]{Kind: "subscribers_version"}
)

func (s *Server) shareList(ctx context.Context) error {
	if s.config.Subscribers == "" {
		return s.fetchList(ctx)
	} else if s.config.Role == api.Main {
		return s.publishList(ctx)
	}
	return nil
}

// publishList takes only a file that has held still and can be read.
func (s *Server) publishList(ctx context.Context) error {
	state := stateOf(s.config.Subscribers)
	if good := s.list.good.Load(); state == s.member.list || good == nil || state != *good {
		return nil
	}
	file, err := os.ReadFile(s.config.Subscribers)
	if err != nil || stateOf(s.config.Subscribers) != state {
		return err
	}
	sealed := s.labels.Pseudonyms.Seal(file)
	list := sharedList{filepath.Base(s.config.Subscribers), s.config.Encoding, fmt.Sprintf("%.12x", sha256.Sum256(sealed)), sealed}
	if err = s.store.Edit(ctx, func(w *store.Writer) error {
		return cmp.Or(sharedLists.Put(w, "", list), listVersions.Put(w, "", list.Version))
	}); err == nil {
		s.member.list = state
	}
	return err
}

func (s *Server) fetchList(ctx context.Context) error {
	if version, _, err := listVersions.Get(ctx, s.store, ""); err != nil || version == "" || version == s.member.list {
		return err
	}
	list, _, err := sharedLists.Get(ctx, s.store, "")
	if err == nil {
		err = s.useList(&list)
	}
	if err != nil {
		return err
	}
	s.Log.Info("took the subscribers from the cluster")
	kept, _ := json.Marshal(list) // it is a plain struct
	return whole.WritePrivate(s.folder.file(listCopy), kept)
}

func (s *Server) readListCopy() error {
	kept, err := os.ReadFile(s.folder.file(listCopy))
	if s.config.Subscribers != "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var list sharedList
	if err = cmp.Or(err, json.Unmarshal(kept, &list)); err == nil {
		err = s.useList(&list)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; delete it to get the cluster's again", s.folder.file(listCopy), err)
	}
	return nil
}

func (s *Server) useList(list *sharedList) error {
	file, err := s.labels.Pseudonyms.Unseal(list.File)
	src := table.Source{Name: "the main server's " + list.Name, In: bytes.NewReader(file)}
	if err == nil && list.Encoding != "" {
		src.Encoding, err = table.ParseEncoding(list.Encoding)
	}
	if err == nil {
		err = withoutCells(s.labels.Directory.ReadAccounts(src))
	}
	if err == nil {
		s.member.list = list.Version
	}
	return err
}
