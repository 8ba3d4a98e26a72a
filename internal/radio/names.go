package radio

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/table"
)

// DefaultGap is that of Options.
const DefaultGap = time.Minute

// Options are what the user says of how to read counters and ratings.
type Options struct {
	// Time, Session, UE and Rating name columns whose names don't say.
	Time, Session, UE, Rating string
	Ignore, Nominal, Numeric  []string
	Zone                      *time.Location
	// Gap is the silence after which a UE's rows are another session, where no column says.
	Gap time.Duration
	// Levels replace counters' usual ones.
	Levels map[string]float64
}

// SetLevels reads a list such as rsrp=-105.
func (o *Options) SetLevels(list []string) error {
	o.Levels = map[string]float64{}
	for _, given := range list {
		name, number, _ := strings.Cut(given, "=")
		level, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || !(math.Abs(level) <= table.Largest) {
			return fmt.Errorf("%q: write it like rsrp=-105,dl_kbps=500", given)
		}
		o.Levels[plainName(name)] = level
	}
	return nil
}

// LevelsColumn is where a table of features keeps the levels that it was made with, if they are not the usual ones.
const LevelsColumn = "levels"

// LevelsText returns that column's cell.
func (o *Options) LevelsText() string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(o.Levels)) {
		list = append(list, fmt.Sprint(name, "=", o.Levels[name]))
	}
	return strings.Join(list, " ")
}

// The usual names of columns, the likeliest first.
var (
	timeNames    = []string{"time", "timestamp", "ts", "datetime", "time_utc", "timestamp_utc", "utc", "epoch", "unix_time", "t", "time_s", "t_s", "timestamp_s", "seconds", "second", "elapsed_s"}
	msTimeNames  = []string{"time_ms", "timestamp_ms", "t_ms", "elapsed_ms"}
	sessionNames = []string{"session", "session_id", "session_name", "session_no", "sid", "eid"}
	ueNames      = []string{"ue", "ue_id", "subscriber", "subscriber_id", "ue_name", "imsi", "supi", "msisdn", "imei", "amf_ue_ngap_id", "user", "user_id", "ue_ip"}
	// Each cell has its own of rntiNames. vagueNames may be a UE's, or the equipment's.
	rntiNames   = []string{"rnti", "ue_rnti", "c_rnti", "ue_index", "ran_ue_id", "ran_ue_ngap_id"}
	vagueNames  = []string{"device", "device_id", "ip", "client", "phone"}
	cellNames   = []string{"cell", "cell_id", "pci", "nci", "eci"}
	ratingNames = []string{"rating", "mos", "qoe", "opinion_score", "qoe_score", "mos_score", estimatedColumn}
)

// find returns the column that the user names, or else the first that has a usual name, or -1.
func find(header []string, given string, usual ...[]string) int {
	names := slices.Concat(usual...)
	if given != "" {
		names = []string{given}
	}
	folded := make([]string, len(header))
	for i, name := range header {
		folded[i] = table.Fold(name)
	}
	for _, name := range names {
		if i := slices.Index(folded, table.Fold(name)); i >= 0 {
			return i
		}
	}
	return -1
}

// plainName writes "PUSCH SINR (dB)" as pusch_sinr_db.
func plainName(column string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(column), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), "_")
}

// smallMeasures never reach the ends of even a 16-bit integer's range.
const smallMeasures = "rsrp|rsrq|rssi|snr|sinr|cqi|mcs"

var (
	// placeName matches the numbers that say where a UE is or what it is called. They would teach a model its cells, and not their quality.
	placeName = regexp.MustCompile(`(^|_)(rnti|pci|psc|n?r?e?arfcn|lac|tac|cgi|e?nodeb?|[ge]nb|cellid|mcc|mnc|plmn|(longi|lati|alti)tude|lon|lng)(_|$)|^((gps_)?lat|cell|nci|eci|sfn|slot|date)$`)
	// measureName matches counters that would pass for identifiers by their last word, as "RSRP NR".
	measureName = regexp.MustCompile(`(^|_)(` + smallMeasures + `|bler|prbs?|throughput|bitrate|brate)(_|$)`)
	smallName   = regexp.MustCompile(`(^|_)(` + smallMeasures + `)(_|$)`)
	// verdictName matches what may be the rating under another name.
	verdictName = regexp.MustCompile(`(^|_)(ratings?|mos|qoe|score|stars|grade|label|satisfaction)(_|$)`)
)

func isLabel(column string) bool {
	name := plainName(column)
	return verdictName.MatchString(name) || (placeName.MatchString(name) || tabular.IsIdentifier(column)) && !measureName.MatchString(name)
}

// isVoid knows what equipment writes for no value, beside the words that every table may have.
func isVoid(cell string) bool {
	switch strings.ToLower(cell) {
	case "--", "inf", "-inf", "+inf", "-nan", "ovl", "nil", "n.a.":
		return true
	}
	return false
}

// isSentinel knows the ends of integers' ranges, which stand for no value.
func isSentinel(v float64) bool {
	return v == math.MaxInt32 || v == math.MinInt32 || v == -math.MaxInt32 || v == math.MaxUint32 || math.Abs(v) == 1<<63 || v == 1<<64
}
