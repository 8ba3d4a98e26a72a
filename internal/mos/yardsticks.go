package mos

import (
	"math"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/service"
)

// The names of the models that are built in.
const (
	Default = "default"
	Paper   = "paper"
	G107    = "g107"
)

// BuiltIn returns the model of that name, or nil. Services that it says nothing of keep their default curves.
func BuiltIn(name string) (*Model, error) {
	if name = strings.ReplaceAll(strings.ToLower(name), ".", ""); name != Default && name != Paper && name != G107 {
		return nil, nil
	}
	m, err := DefaultModel()
	if err != nil {
		return nil, err
	}
	if m.voiceByG107 = name == G107; name == Paper {
		for s, p := range published {
			m.Curves[s] = Curve{p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], m.Curves[s].NeedKbps, nil, true}
		}
	}
	return m, nil
}

// published holds alpha, beta, gamma, a, b, c, d, p and q from the paper's tables 5 and 6.
var published = map[service.Service][9]float64{
	service.OnDemandAudio:  {1.1466, 0.0299, -0.3209, 7.6178, 0.5831, -15.2617, 0.6199, -12.1927, -0.0103},
	service.WebBrowsing:    {0.5003, 13.0852, -0.0488, 0.0136, 0.9295, -0.0420, 0.4487, -0.0182, -0.0703},
	service.InstantMessage: {0.2375, 1.2047, 2.0718, 0.3321, 1.2422, -0.4628, 0.3522, -0.0937, -1.0115},
	service.FileSharing:    {1.4757, 0.4038, 2.0749, 0.5913, 1.1134, -1.2989, 0.4902, -0.3592, 0.4521},
	service.OnlineGame:     {0.8771, 1.9647, 0.5635, 0.2743, 0.9683, -0.0212, -0.8657, -0.0033, 0.0893},
	service.LiveVideo:      {1.6466, 0.0293, 0.1270, 4.3215, 0.7696, -14.1519, 0.4361, -8.6823, 0.0838},
	service.Location:       {1.0901, 0.2868, 1.5876, 0.7781, 1.0480, -1.9215, 0.4574, -0.1893, 0.5047},
	service.LiveAudio:      {1.1085, 0.7593, 1.5062, 0.3965, 1.0749, -0.8575, -0.7646, -0.0445, -2.7661},
	service.OnDemandVideo:  {1.3566, 0.0424, -0.0199, 2.8019, 0.8041, -8.3946, 0.2898, -5.6192, 0.3479},
	service.MeetingVideo:   {1.1468, 0.2167, 1.8257, 0.7221, 1.1079, -1.4156, 0.1628, -1.9646, 1.8747},
	service.VoiceCall:      {1.2947, 0.1943, 0.8373, 1.1351, 1.2000, -2.6529, 0.4672, -0.4855, 1.0115},
}

// eModel is ITU-T G.107 for G.711 with concealment. Its terms are points of the rating R.
type eModel struct{}

const (
	g711Kbps = 64
	// endsDelay is what packetisation and the jitter buffer add from mouth to ear.
	endsDelay = 60 * time.Millisecond
)

// delayImpairment is Idd.
func delayImpairment(mouthToEar time.Duration) float64 {
	x := max(math.Log2(mouthToEar.Seconds()/0.1), 0)
	return 25 * (math.Pow(1+math.Pow(x, 6), 1.0/6) - 3*math.Pow(1+math.Pow(x/3, 6), 1.0/6) + 2)
}

// lossImpairment is Ie,eff.
func lossImpairment(loss float64) float64 { return 95 * loss / (loss + 0.251) }

// judge takes what doesn't fit the rate for lost.
func (eModel) judge(m Metrics) (score float64, t terms) {
	t[delayTerm] = delayImpairment(min(m.RTT, greatestRTT)/2 + endsDelay)
	arriving := 1.0
	if m.Loss > 0 {
		t[lossTerm], arriving = lossImpairment(m.Loss), 1-m.Loss
	}
	if m.Kbps < g711Kbps {
		t[rateTerm] = lossImpairment(1-arriving*m.Kbps/g711Kbps) - t[lossTerm]
	}
	r := max(93.2-t.sum(), 0)
	return onScale(1 + 0.035*r + 7e-6*r*(r-60)*(100-r)), t
}

func (eModel) Score(m Metrics) float64 { return ByG107(m) }

// ByG107 returns the MOS of a call.
func ByG107(m Metrics) float64 {
	score, _ := eModel{}.judge(m)
	return score
}
