package packet

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

const someTime = Time(1_700_000_000 * time.Second)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// someFrames are whole microseconds apart, and of sizes that straddle the read buffers.
func someFrames(n int) (frames []Frame) {
	for i := range n {
		data := bytes.Repeat([]byte{byte(i)}, 1+i*37%1500)
		frames = append(frames, Frame{someTime.Add(time.Duration(i) * 1001 * time.Microsecond), LinkEthernet, len(data) + i%3, data})
	}
	return frames
}

func info(f Frame) gopacket.CaptureInfo {
	return gopacket.CaptureInfo{Timestamp: f.Time.UTC(), CaptureLength: len(f.Data), Length: f.Length}
}

func classicFile(newWriter func(io.Writer) *pcapgo.Writer, link layers.LinkType, frames []Frame) []byte {
	var file bytes.Buffer
	out := newWriter(&file)
	must(out.WriteFileHeader(65535, link))
	for _, f := range frames {
		must(out.WritePacket(info(f), f.Data))
	}
	return file.Bytes()
}

func pcapFile(frames []Frame) []byte {
	return classicFile(pcapgo.NewWriter, layers.LinkTypeEthernet, frames)
}

func bigEndianFile(frames []Frame) []byte {
	file := join("a1b2c3d4 0002 0004 00000000 00000000 0000ffff 00000001", nil)
	for _, f := range frames {
		for _, word := range []int{int(f.Time / 1e9), int(f.Time % 1e9 / 1e3), len(f.Data), f.Length} {
			file = binary.BigEndian.AppendUint32(file, uint32(word))
		}
		file = append(file, f.Data...)
	}
	return file
}

// pcapngFile has an interface for each link type.
func pcapngFile(frames []Frame) []byte {
	var file bytes.Buffer
	out, err := pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet)
	must(err)
	interfaces := map[LinkType]int{LinkEthernet: 0}
	for _, f := range frames {
		if _, known := interfaces[f.Link]; !known {
			interfaces[f.Link], err = out.AddInterface(pcapgo.NgInterface{LinkType: layers.LinkType(f.Link), TimestampResolution: 9})
			must(err)
		}
		ci := info(f)
		ci.InterfaceIndex = interfaces[f.Link]
		must(out.WritePacket(ci, f.Data))
	}
	must(out.Flush())
	return file.Bytes()
}

func gzipped(b []byte) []byte {
	var file bytes.Buffer
	out := gzip.NewWriter(&file)
	_, err := out.Write(b)
	must(errors.Join(err, out.Close()))
	return file.Bytes()
}

func zstded(b []byte) []byte {
	out, err := zstd.NewWriter(nil)
	must(err)
	return out.EncodeAll(b, nil)
}

func readAll(files ...[]byte) (frames []Frame, warnings []string, err error) {
	var inputs []Input
	for i, file := range files {
		inputs = append(inputs, Input{Name: fmt.Sprintf("file%d", i), Reopens: i%2 == 0, Open: func() (io.ReadCloser, error) {
			return io.NopCloser(iotest.HalfReader(bytes.NewReader(file))), nil
		}})
	}
	return readInputs(inputs...)
}

// readInputs hands buffers back as the pipeline does, so a frame that outlives its buffer shows.
func readInputs(inputs ...Input) (frames []Frame, warnings []string, err error) {
	stream, err := OpenStream(inputs)
	if err != nil {
		return nil, nil, err
	}
	defer stream.Close()
	var spent [][]byte
	for {
		var f Frame
		if err := stream.Next(&f); errors.Is(err, io.EOF) {
			return frames, stream.Warnings, nil
		} else if err != nil {
			return frames, nil, err
		}
		f.Data = bytes.Clone(f.Data)
		frames, spent = append(frames, f), stream.Buffers.Exchange(spent)
		for _, buffer := range spent {
			clear(buffer)
		}
	}
}

func TestContainers(t *testing.T) {
	want := someFrames(1000)
	want[500] = Frame{want[500].Time, LinkEthernet, 2 * bufferSize, make([]byte, 2*bufferSize)}
	for name, file := range map[string][]byte{
		"pcap":                         pcapFile(want),
		"nanosecond pcap":              classicFile(pcapgo.NewWriterNanos, layers.LinkTypeEthernet, want),
		"big-endian pcap":              bigEndianFile(want),
		"joined pcap":                  slices.Concat(pcapFile(want[:300]), bigEndianFile(want[300:600]), classicFile(pcapgo.NewWriterNanos, layers.LinkTypeEthernet, want[600:])),
		"pcapng":                       pcapngFile(want),
		"joined pcapng":                slices.Concat(pcapngFile(want[:300]), pcapngFile(want[300:])),
		"gzip":                         gzipped(pcapFile(want)),
		"gzip in two members":          slices.Concat(gzipped(pcapFile(want)[:999]), gzipped(pcapFile(want)[999:])),
		"zstd":                         zstded(pcapngFile(want)),
		"zstd after a skippable frame": join("502a4d18 04000000 00000000", zstded(pcapFile(want))),
	} {
		if got, warnings, err := readAll(file); err != nil || warnings != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %d of %d frames or other ones, warnings %q, error %v", name, len(got), len(want), warnings, err)
		}
	}
}

const bigEndianSection = "0a0d0d0a 0000001c 1a2b3c4d 0001 0000 ffffffffffffffff 0000001c"

func TestPcapngTime(t *testing.T) {
	const packetAt1536Ticks = "00000006 00000024 00000000 00000000 00000600 00000001 00000001 ff000000 00000024"
	for _, test := range []struct {
		name, iface string
		want        time.Duration
	}{
		{"microseconds by default", "00000001 00000014 0001 0000 00000000 00000014", 1536 * time.Microsecond},
		{"milliseconds", "00000001 0000001c 0001 0000 00000000 0009 0001 03000000 0000001c", 1536 * time.Millisecond},
		{"1024ths", "00000001 0000001c 0001 0000 00000000 0009 0001 8a000000 0000001c", 1500 * time.Millisecond},
		{"an offset", "00000001 00000020 0001 0000 00000000 000e 0008 000000000000003c 00000020", time.Minute + 1536*time.Microsecond},
	} {
		if got, _, err := readAll(join(bigEndianSection+test.iface+packetAt1536Ticks, nil)); err != nil || len(got) != 1 || got[0].Time != Time(test.want) {
			t.Errorf("%s: %v, error %v; want a frame at %v", test.name, got, err, test.want)
		}
	}
}

func TestFilesMergeByTime(t *testing.T) {
	want := someFrames(900)
	testenv.Property(t, func(t *rapid.T) {
		parts := make([][]Frame, rapid.IntRange(1, 5).Draw(t, "files"))
		for run := range slices.Chunk(want, rapid.IntRange(5, 500).Draw(t, "frames in a row")) {
			i := rapid.IntRange(0, len(parts)-1).Draw(t, "file")
			parts[i] = append(parts[i], run...)
		}
		var files [][]byte
		for _, part := range parts {
			files = append(files, pcapFile(part))
		}
		if got, _, err := readAll(files...); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%d of %d frames or other ones, error %v", len(got), len(want), err)
		}
	})
}

func TestCutOffGivesTheWholePacketsAndAWarning(t *testing.T) {
	frames := someFrames(4)
	for name, write := range map[string]func([]Frame) []byte{"pcap": pcapFile, "pcapng": pcapngFile} {
		file := write(frames)
		for size := len(write(frames[:3])) + 1; size < len(file); size++ {
			got, warnings, err := readAll(file[:size])
			if err != nil || !reflect.DeepEqual(got, frames[:3]) || len(warnings) != 1 || !strings.Contains(warnings[0], "file0: cut off") {
				t.Fatalf("%s cut to %d bytes: %d frames, warnings %q, error %v", name, size, len(got), warnings, err)
			}
		}
	}
	frames = someFrames(3000)
	for name, compress := range map[string]func([]byte) []byte{"gzip": gzipped, "zstd": zstded} {
		file := compress(pcapFile(frames))
		if got, warnings, err := readAll(file[:len(file)/2]); err != nil || len(got) == 0 || !reflect.DeepEqual(got, frames[:len(got)]) || len(warnings) != 1 {
			t.Errorf("half a %s file: %d frames, warnings %q, error %v", name, len(got), warnings, err)
		}
	}
}

func TestUnreadableInterfaceIsSkippedWithAWarning(t *testing.T) {
	frames := someFrames(3)
	frames[1].Link = 127
	if got, warnings, err := readAll(pcapngFile(frames)); err != nil || len(got) != 2 || len(warnings) != 1 || !strings.Contains(warnings[0], "link type 127") {
		t.Errorf("%d frames, warnings %q, error %v", len(got), warnings, err)
	}
}

func TestRefusals(t *testing.T) {
	frames := someFrames(2)
	wrongSum := gzipped(pcapFile(frames))
	wrongSum[len(wrongSum)-6]++
	for _, test := range []struct {
		name string
		file []byte
		want string
	}{
		{"empty", nil, "it is empty"},
		{"two bytes", []byte("hi"), "not a capture"},
		{"text", []byte("address,name,group\n10.0.0.1,a,b\n"), "not a capture"},
		{"gzipped text", gzipped([]byte("address,name,group\n")), "not a capture"},
		{"half a header", pcapFile(nil)[:12], "ends inside its header"},
		{"Wi-Fi", classicFile(pcapgo.NewWriter, layers.LinkTypeIEEE80211Radio, frames), "link type 127 (802.11 radiotap)"},
		{"Wi-Fi in pcapng", pcapngFile([]Frame{{someTime, 105, 1, []byte{0}}}), "link type 105"},
		{"a huge packet", append(pcapFile(nil), bytes.Repeat([]byte{0x7f}, 16)...), "damaged at byte 24"},
		{"a huge block", join(bigEndianSection+"00000006 7fffffff 00000000", nil), "damaged at byte 28"},
		{"a block whose lengths differ", join(bigEndianSection+"00000099 0000000c 00000010", nil), "two lengths differ"},
		{"a packet of no interface", join(bigEndianSection+"00000003 00000010 00000000 00000010", nil), "interfaces"},
		{"a wrong checksum", wrongSum, "copy the file again"},
		{"a huge zstd window", join("28b52ffd 00 a8 010000", nil), "limit of 128 MiB"},
	} {
		if _, _, err := readAll(test.file); err == nil || !strings.HasPrefix(err.Error(), "file0: ") || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: error %v, want one about %q", test.name, err, test.want)
		}
	}
}

func FuzzStream(f *testing.F) {
	frames := someFrames(3)
	for _, file := range [][]byte{pcapFile(frames), bigEndianFile(frames), pcapngFile(frames), join(bigEndianSection, nil)} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		frames, _, err := readAll(file)
		if err != nil && !strings.HasPrefix(err.Error(), "file0: ") {
			t.Errorf("%q doesn't name the file", err)
		}
		for _, frame := range frames {
			if frame.Time < 0 || !frame.Link.readable() {
				t.Errorf("a frame at %d of link type %d", frame.Time, frame.Link)
			}
		}
	})
}
