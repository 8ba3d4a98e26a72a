package cli

import (
	"errors"
	"time"
	_ "time/tzdata" // containers often have no zones

	"github.com/spf13/cobra"
)

// A zone is the value of --timezone.
type zone struct{ *time.Location }

func (z *zone) addFlag(cmd *cobra.Command) {
	z.Location = time.UTC
	cmd.Flags().Var(z, "timezone", "the `ZONE` of days, and of times that name none, such as Europe/Paris or Local")
}

func (*zone) Type() string { return "ZONE" }

func (z *zone) Set(name string) (err error) {
	if z.Location, err = time.LoadLocation(name); err != nil {
		return errors.New("no such zone; write it like Europe/Paris, UTC or Local")
	}
	return nil
}
