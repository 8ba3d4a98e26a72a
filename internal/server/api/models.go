package api

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qoescope/qoescope/internal/server/models"
	"github.com/qoescope/qoescope/internal/server/train"
)

const largestModel = 64 << 20

type download struct {
	Type string `header:"Content-Type"`
	Body []byte
}

const binary = "application/octet-stream"

// A Choice says whether a model that is chosen stays.
type Choice struct {
	Pinned *bool `json:"pinned,omitempty" doc:"No new model replaces it. The default is true."`
}

func (a *API) addModels() {
	register(a, operation("GET /models", "The models that are kept, the newest first"), func(ctx context.Context, _ *nothing) (*answer[Items[models.Model]], error) {
		return itemsOf(a.Models.List(ctx))
	})
	register(a, operation("GET /models/{name}/file", "A model's file, by its id"), func(ctx context.Context, in *named) (*download, error) {
		file, err := a.Models.File(ctx, in.Name)
		return &download{binary, file}, err
	})
	type useInput struct {
		Name string `path:"name"`
		Body *Choice
	}
	register(a, operation("POST /models/{name}/use", "Roll back or forward to a model, by its id"), func(ctx context.Context, in *useInput) (*nothing, error) {
		return nil, a.Models.Use(ctx, in.Name, in.Body == nil || in.Body.Pinned == nil || *in.Body.Pinned)
	})
	type installInput struct {
		File
		Kind string `query:"kind" enum:"kqi,tier,radio" required:"true"`
	}
	registerUpload(a, "/models", "Use and pin a model that train wrote", func(ctx context.Context, in *installInput) (model models.Model, err error) {
		file, err := io.ReadAll(io.LimitReader(in, largestModel+1))
		if len(file) > largestModel {
			return model, huma.NewError(http.StatusRequestEntityTooLarge, fmt.Sprintf("a model may have %d MiB; train it with another method", largestModel>>20))
		} else if err == nil {
			model, err = models.Describe(train.Kind(in.Kind), in.Name, file)
		}
		if err != nil {
			return model, huma.Error400BadRequest(err.Error())
		}
		model.InUse, model.Pinned, err = true, true, a.Models.Install(ctx, model, file)
		return model, err
	})
	register(a, operation("GET /training", "What came of each kind's last training"), func(ctx context.Context, _ *nothing) (*answer[Items[models.Run]], error) {
		return itemsOf(a.Models.Runs(ctx))
	})
	type trainInput struct {
		Kind string `path:"kind" enum:"kqi,tier,radio"`
	}
	register(a, operation("POST /training/{kind}", "Train now, and answer when that is done"), func(ctx context.Context, in *trainInput) (*answer[models.Run], error) {
		if err := a.onlyMain(); err != nil {
			return nil, err
		}
		run, err := a.Models.Train(ctx, train.Kind(in.Kind))
		return &answer[models.Run]{run}, err
	})
}
