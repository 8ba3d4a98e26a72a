package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
)

const (
	localUsage       = "the subscribers' networks, as `CIDR,...` (default: private, CGNAT and ULA)"
	subscribersUsage = "a table `FILE` of address,name,group and optionally site,tower,plan,down_kbps,up_kbps"
)

// traffic holds the flags that every command which reads captures shares.
type traffic struct {
	tables
	local        []string
	subscribers  string
	catalogues   []string
	maxFlows     int
	serviceModel string
	yardsticks   yardsticks
}

func (t *traffic) addFlags(cmd *cobra.Command) {
	t.addMeterFlags(cmd)
	cmd.Flags().StringVar(&t.serviceModel, "service-model", "", "tell nameless flows' services by the `FILE` that service train wrote")
}

func (t *traffic) addMeterFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&t.local, "local", nil, localUsage)
	flags.StringVar(&t.subscribers, "subscribers", "", subscribersUsage)
	flags.StringArrayVar(&t.catalogues, "catalogue", nil, "a table `FILE` of app,services,match that extends the known applications")
	flags.IntVar(&t.maxFlows, "max-flows", pipeline.DefaultMaxFlows, "keep about `N` flows open at most")
	t.tables.addFlags(cmd)
}

// files returns every file that a run on some paths reads.
func (t *traffic) files(paths []string) []string {
	return slices.Concat(paths, t.catalogues, t.yardsticks.files(), []string{t.subscribers, t.serviceModel})
}

func (t *traffic) config() (config pipeline.Config, err error) {
	if t.maxFlows < 1 {
		return config, fmt.Errorf("--max-flows %d: give 1 or more", t.maxFlows)
	}
	local, err := subscriber.ParseNetworks(t.local)
	if err != nil {
		return config, fmt.Errorf("--local %w", err)
	}
	classifier := &service.Classifier{}
	config = pipeline.Config{Directory: subscriber.NewDirectory(local), Classifier: classifier, MaxFlows: t.maxFlows}
	if t.subscribers != "" {
		if err := t.read(t.subscribers, config.Directory.ReadAccounts); err != nil {
			return config, err
		}
	}
	if classifier.Catalogue, err = service.NewCatalogue(); err != nil {
		return config, err
	}
	for _, path := range t.catalogues {
		if err := t.read(path, classifier.Catalogue.Extend); err != nil {
			return config, err
		}
	}
	if t.serviceModel != "" {
		if classifier.Model, err = t.readServiceModel(t.serviceModel); err != nil {
			return config, err
		}
		config.PaperFeatures = classifier.Model.Set == service.Paper
	}
	config.Curves, err = t.yardsticks.load(&t.tables)
	return config, err
}

// readServiceModel takes "" for the built-in one.
func (t *tables) readServiceModel(path string) (*service.Model, error) {
	if path == "" {
		return service.DefaultModel(), nil
	}
	return parse(t, path, service.ReadModel)
}
