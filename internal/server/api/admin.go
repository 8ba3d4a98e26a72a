package api

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qoescope/qoescope/internal/server/token"
)

const (
	backupPath = "/backup"
	tokensPath = "/tokens"
)

// BackupPath is where the command line fetches one.
const BackupPath = Prefix + backupPath

// A NewToken is one that is wanted.
type NewToken struct {
	Name string     `json:"name" pattern:"^[\\w.@-]{1,64}$"`
	Role token.Role `json:"role,omitempty" enum:"admin,read" default:"read"`
}

// A Secret is a new token's.
type Secret struct {
	NewToken
	Token string `json:"token" doc:"It is shown only this once."`
}

func (a *API) addAdministration() {
	register(a, operation("GET "+tokensPath, "The tokens, without their secrets"), func(context.Context, *nothing) (*answer[Items[token.Token]], error) {
		return itemsOf(a.Tokens.List(), nil)
	})
	register(a, operation("POST "+tokensPath, "Make a token"), func(ctx context.Context, in *answer[NewToken]) (*answer[Secret], error) {
		secret, err := a.Tokens.Create(ctx, in.Body.Name, in.Body.Role)
		return &answer[Secret]{Secret{in.Body, secret}}, err
	})
	register(a, operation("DELETE "+tokensPath+"/{name}", "Revoke a token; admin gets a new one in its file"), func(ctx context.Context, in *named) (*nothing, error) {
		return nil, a.Tokens.Revoke(ctx, in.Name)
	})
	register(a, operation("DELETE /subscribers/{name}", "Erase a subscriber everywhere"), func(ctx context.Context, in *named) (*nothing, error) {
		if err := a.onlyMain(); err != nil {
			return nil, err
		}
		wasFound, err := a.Erase(ctx, in.Name)
		if err == nil && !wasFound {
			err = huma.Error404NotFound("nothing is stored under that name; give it exactly as GET /subscribers?q= does")
		}
		return nil, err
	})
	register(a, operation("GET "+backupPath, "The whole database, as of one moment"), a.backup)
}

func (a *API) backup(ctx context.Context, _ *nothing) (*huma.StreamResponse, error) {
	path := filepath.Join(a.Uploads.Folder, "backup-"+rand.Text())
	if err := a.Store.Backup(ctx, path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if _ = os.Remove(path); err != nil { // where that must wait, the folder is emptied at the next start
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer func() { _ = file.Close() }() // it was only read
		if info, err := file.Stat(); err == nil {
			ctx.SetHeader("Content-Length", strconv.FormatInt(info.Size(), 10)) // so that a download that breaks off shows
		}
		ctx.SetHeader("Content-Type", binary)
		_, _ = io.Copy(ctx.BodyWriter(), file)
	}}, nil
}
