package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/bits"
	"net/http"
	"sync"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/topology"
)

// Each job is a ring whose ranks also send half-way round.
const (
	jobHosts     = 100
	hostRanks    = 2
	jobRanks     = jobHosts * hostRanks
	peerRate     = 2e9 // bytes a second
	messageBytes = 1 << 20
	snapshot     = 10 * time.Second
)

var peerDistances = [...]int{1, jobRanks / 2}

// jobSet is the jobs, and the agents of their hosts as an http.RoundTripper.
type jobSet struct {
	count, hosts int
	start        time.Time
	profiles     sync.Map // by job and rank: the latest savedProfile
}

type savedProfile struct {
	age  time.Duration
	file []byte
}

// host spreads the jobs over the tree, in runs of ten hosts.
func (j *jobSet) host(job, rank int) int {
	place := rank / hostRanks
	return (place/10*j.count+job)*10*(j.hosts/(j.count*jobHosts)) + place%10
}

func (j *jobSet) agents(*topology.Network) (urls []string) {
	for job := range j.count {
		for rank := 0; rank < jobRanks; rank += hostRanks {
			urls = append(urls, fmt.Sprintf("synthetic://n%d/%d/%d", j.host(job, rank), job, rank))
		}
	}
	return urls
}

// rates returns the jobs' bytes a second on each link, with 2% for headers.
func (j *jobSet) rates(network *topology.Network) []float64 {
	rates := make([]float64, len(network.Links))
	for job := range j.count {
		for rank := range jobRanks {
			for _, distance := range peerDistances {
				route, _ := network.Route(nil, j.host(job, rank),
					j.host(job, (rank+distance)%jobRanks)) // there always is one
				for _, link := range route {
					rates[link] += 1.02 * peerRate
				}
			}
		}
	}
	return rates
}

func (j *jobSet) RoundTrip(request *http.Request) (*http.Response, error) {
	var job, first int
	if _, err := fmt.Sscanf(request.URL.Path, "/%d/%d", &job, &first); err != nil {
		return nil, err
	}
	now := time.Now()
	elapsed := now.Sub(j.start)
	report := fabric.Report{
		Schema: fabric.ReportSchema, Host: request.URL.Host, Time: now,
		CPU:    &fabric.CPU{Count: 4, BusyS: hostRanks * elapsed.Seconds(), TotalS: 4 * elapsed.Seconds()},
		Memory: &fabric.Memory{TotalBytes: 256 << 30, AvailableBytes: 200 << 30},
	}
	for rank := first; rank < first+hostRanks && elapsed >= snapshot/2; rank++ {
		file, err := j.profile(job, rank, (elapsed+snapshot/2).Truncate(snapshot)-snapshot/2)
		if err != nil {
			return nil, err
		}
		report.Ranks = append(report.Ranks, fabric.Rank{
			Run: fmt.Sprintf("commlens-%dp-%010x", jobRanks, job), Job: fmt.Sprint(9000 + job),
			User: fmt.Sprint("user", job%7), Program: fmt.Sprint("model", job%5),
			PID: 1000 + rank, Running: true, CPUS: new(elapsed.Seconds()),
			ResidentBytes: new(uint64(20 << 30)), File: file,
		})
	}
	text, err := json.Marshal(report)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(text))}, err
}

func (j *jobSet) profile(job, rank int, age time.Duration) ([]byte, error) {
	key := [2]int{job, rank}
	if saved, ok := j.profiles.Load(key); ok && saved.(savedProfile).age == age {
		return saved.(savedProfile).file, nil
	}
	sent := format.Traffic{
		Messages: uint64(peerRate * age.Seconds() / messageBytes), Bytes: uint64(peerRate * age.Seconds()),
	}
	p := &format.Profile{
		Rank: rank, WorldSize: jobRanks, End: format.End{Kind: format.EndSnapshot}, Regions: []format.Region{{}},
		Times: format.Times{
			StartUnixNs: j.start.UnixNano(), SavedNs: uint64(age), WallNs: uint64(age),
			CommNs: uint64(age / 4), SnapshotNs: uint64(snapshot),
		},
		Functions: []format.Function{{Name: "MPI_Sendrecv", Class: format.ClassPointToPoint}},
	}
	for _, distance := range peerDistances {
		p.Peers = append(p.Peers, format.Peer{Rank: (rank + distance) % jobRanks, Sent: sent})
		p.Sites = append(p.Sites, format.Site{
			Stack: []format.Frame{{Module: format.NoModule}},
			Count: sent.Messages, TimeNs: uint64(age / 8), BytesSent: sent.Bytes,
			Sizes: format.Histogram{First: bits.Len(messageBytes), Counts: []uint64{sent.Messages}},
		})
	}
	file, err := format.Encode(p)
	j.profiles.Store(key, savedProfile{age, file})
	return file, err
}
