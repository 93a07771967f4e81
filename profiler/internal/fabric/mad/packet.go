package mad

import (
	"encoding/binary"
	"math"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/topology"
)

// Management datagrams, as volume 1 of the InfiniBand specification lays them out.
const (
	packetSize = 256
	dataOffset = 64
	smpSize    = 64 // of a subnet management packet's data

	classDirected    = 0x81 // subnet management, along a list of ports
	classPerformance = 0x04

	methodGet      = 0x01 // the only one that is ever sent
	methodResponse = 0x81

	statusBusy     = 1
	statusRedirect = 2

	attributeClassInfo    = 0x01
	attributeNodeInfo     = 0x11
	attributeSwitchInfo   = 0x12
	attributePortInfo     = 0x15
	attributeTableBlock   = 0x19
	attributeCounters     = 0x12
	attributeWideCounters = 0x1d
)

var big = binary.BigEndian

type packet [packetSize]byte

// address is where a packet goes.
type address struct {
	lid            uint16
	level          uint8
	queuePair, key uint32
}

var directedAddress = address{lid: 0xffff}

func performanceAddress(lid uint16) address { return address{lid: lid, queuePair: 1, key: 0x80010000} }

func (p *packet) class() uint8   { return p[1] }
func (p *packet) status() uint16 { return big.Uint16(p[4:]) & 0x7fff } // less a directed route's direction
func (p *packet) id() uint32     { return big.Uint32(p[12:]) }         // the kernel owns the upper half
func (p *packet) data() []byte   { return p[dataOffset:] }

// ask makes p a question.
func (p *packet) ask(q *query, id uint32, key uint64) {
	*p = packet{0: 1, 1: classPerformance, 2: 1, 3: methodGet}
	big.PutUint32(p[12:], id)
	big.PutUint16(p[16:], q.attribute)
	if !q.to.directed {
		p.data()[1] = uint8(q.modifier) // the port
		return
	}
	p[1], p[7] = classDirected, uint8(len(q.to.path))
	big.PutUint32(p[20:], q.modifier)
	big.PutUint64(p[24:], key)
	big.PutUint32(p[32:], math.MaxUint32) // no part of the way goes by address
	copy(p[129:192], q.to.path)
}

// redirection returns the address that an answer of that status names.
func (p *packet) redirection() address {
	d := p.data()
	return address{
		lid: big.Uint16(d[28:]), level: d[25] >> 4, queuePair: big.Uint32(d[32:]) & 0xffffff, key: big.Uint32(d[36:]),
	}
}

// capabilities is what a port's performance agent says that it has.
type capabilities struct {
	known      bool
	wide       bool // 64-bit traffic counters
	wideErrors bool // 64-bit errors and waiting beside them
	wait       bool
}

func capabilitiesIn(classInfo []byte) capabilities {
	first, second := big.Uint16(classInfo[2:]), big.Uint32(classInfo[4:])>>5
	wide := first&(1<<9|1<<10) != 0
	return capabilities{known: true, wide: wide, wideErrors: wide && second&(1<<1) != 0, wait: first&(1<<12) != 0}
}

// field is a counter's place in an attribute, in bits.
type field struct{ offset, width int }

var (
	narrowFields = [fabric.NumCounters]field{
		fabric.SymbolErrors: {32, 16}, fabric.LinkRecoveries: {48, 8},
		fabric.LinkDowned: {56, 8}, fabric.RcvErrors: {64, 16},
		fabric.RcvRemoteErrors: {80, 16}, fabric.RcvRelayErrors: {96, 16}, fabric.XmitDiscards: {112, 16},
		fabric.IntegrityErrors: {152, 4}, fabric.BufferOverruns: {156, 4},
		fabric.XmitBytes: {192, 32}, fabric.RcvBytes: {224, 32},
		fabric.XmitPackets: {256, 32}, fabric.RcvPackets: {288, 32}, fabric.XmitWait: {320, 32},
	}
	wideFields = [fabric.NumCounters]field{
		fabric.XmitBytes: {64, 64}, fabric.RcvBytes: {128, 64},
		fabric.XmitPackets: {192, 64}, fabric.RcvPackets: {256, 64},
		fabric.SymbolErrors: {576, 64}, fabric.LinkRecoveries: {640, 64},
		fabric.LinkDowned: {704, 64}, fabric.RcvErrors: {768, 64},
		fabric.RcvRemoteErrors: {832, 64}, fabric.RcvRelayErrors: {896, 64}, fabric.XmitDiscards: {960, 64},
		fabric.IntegrityErrors: {1152, 64}, fabric.BufferOverruns: {1216, 64}, fabric.XmitWait: {1344, 64},
	}
)

func (f field) in(data []byte) uint64 {
	return big.Uint64(data[f.offset/8:]) << (f.offset % 8) >> (64 - f.width)
}

// decode copies some counters of an attribute into a reading.
func decode(r *fabric.Reading, data []byte, fields *[fabric.NumCounters]field, counters fabric.Set) {
	for counter := range fabric.NumCounters {
		if counters.Has(counter) {
			r.PutRaw(counter, fields[counter].in(data), fields[counter].width)
		}
	}
}

// portInfo is the attribute of that name.
type portInfo [smpSize]byte

func (i *portInfo) isUp() bool { return i[33]>>4 == 5 } // physically

// condition is what changes when a link comes, goes or is trained again.
func (i *portInfo) condition() [5]byte {
	if !i.isUp() {
		return [5]byte{}
	}
	return [5]byte{1, i[31], i[35] >> 4, i[62] >> 4, i[56] >> 5 & 3}
}

// speed returns bytes a second. A switch states its abilities at port 0 only.
func (i *portInfo) speed(able *portInfo, fdr10 bool) float64 {
	rate := map[byte]string{1: "SDR", 2: "DDR", 4: "QDR"}[i[35]>>4]
	mask := big.Uint32(able[20:])
	switch {
	case mask&(1<<14) != 0 && mask&(1<<15) != 0 && big.Uint16(able[60:])&(1<<11) != 0 && i[56]>>5&3 != 0:
		rate = map[byte]string{1: "XDR"}[i[56]>>5&3]
	case mask&(1<<14) != 0 && i[62]>>4 != 0:
		rate = map[byte]string{1: "FDR", 2: "EDR", 4: "HDR", 8: "NDR"}[i[62]>>4]
	case fdr10:
		rate = "FDR10"
	}
	return topology.InfiniBandSpeed(map[byte]int{1: 1, 2: 4, 4: 8, 8: 12, 16: 2}[i[31]], rate)
}
