package topology

import "strings"

// laneBits is the payload of one InfiniBand lane in bits a second, less its encoding.
var laneBits = map[string]float64{
	"SDR": 2e9, "DDR": 4e9, "QDR": 8e9, "FDR10": 10e9, "FDR": 14.0625e9 * 64 / 66,
	"EDR": 25e9, "HDR": 50e9, "NDR": 100e9, "XDR": 200e9,
}

// InfiniBandSpeed returns the bytes a second of a link such as 4 lanes of "EDR",
// and 0 for a rate that it does not know.
func InfiniBandSpeed(lanes int, rate string) float64 {
	return float64(lanes) * laneBits[strings.ToUpper(rate)] / 8
}
