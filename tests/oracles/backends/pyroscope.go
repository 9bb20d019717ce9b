package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/google/pprof/profile"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
)

// Pyroscope's default limits.
const (
	maxLabels     = 30
	maxLabelValue = 2048
	maxSamples    = 16000
	maxSize       = 4 << 20
	maxBurst      = 2_000_000
	maxAge        = time.Hour
)

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_.]*$`)

func checkLabels(series *pushv1.RawProfileSeries) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range series.Labels {
		if !labelName.MatchString(pair.Name) || len(pair.Value) > maxLabelValue || labels[pair.Name] != "" {
			return nil, fmt.Errorf("the label %s is invalid or repeated", pair.Name)
		}
		labels[pair.Name] = pair.Value
	}
	if len(labels) > maxLabels || !labelName.MatchString(labels["__name__"]) || labels["service_name"] == "" {
		return nil, fmt.Errorf("labels are missing, or too many: %v", labels)
	}
	return labels, nil
}

func checkProfile(raw []byte) (parsed *profile.Profile, size int, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(raw))
	if err != nil {
		return nil, 0, err
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		return nil, 0, err
	}
	if parsed, err = profile.ParseData(plain); err != nil {
		return nil, 0, err
	}
	if len(plain) > maxSize || len(parsed.Sample) > maxSamples || time.Since(time.Unix(0, parsed.TimeNanos)) > maxAge ||
		len(parsed.SampleType) != 1 || strings.Contains(parsed.SampleType[0].Type+parsed.PeriodType.Type, "-") {
		return nil, 0, errors.New("a profile is beyond the limits")
	}
	return parsed, len(plain), nil
}

// As in Pyroscope, a series' labels override a sample's.
func addProfile(labels map[string]string, parsed *profile.Profile) {
	sampleType, unit := parsed.SampleType[0].Type, parsed.SampleType[0].Unit
	appendTo("series", fmt.Sprintf("%s:%s:%s:%s:%s %s\n", labels["__name__"], sampleType, unit,
		parsed.PeriodType.Type, parsed.PeriodType.Unit, labels["service_name"]))
	for _, sample := range parsed.Sample {
		var frames []string
		for _, location := range sample.Location {
			for _, line := range location.Line {
				frames = append(frames, line.Function.Name)
			}
		}
		value := sample.Value[0]
		if sampleType == "cpu" {
			value /= parsed.Period
		}
		label := func(key string) string {
			if labels[key] != "" {
				return labels[key]
			}
			return strings.Join(sample.Label[key], "")
		}
		group := groupOf(label, []string{"namespace", "pod", "container"}, "cgroup", "ctrprof_service", "service_name")
		addStack(sampleType, group, frames, value)
	}
}

type pusher struct{}

func (pusher) Push(_ context.Context, request *connect.Request[pushv1.PushRequest]) (*connect.Response[pushv1.PushResponse], error) {
	total := 0
	for _, series := range request.Msg.Series {
		labels, err := checkLabels(series)
		if err != nil {
			return nil, connect.NewError(connect.CodeInvalidArgument, err)
		}
		for _, sample := range series.Samples {
			parsed, size, err := checkProfile(sample.RawProfile)
			if err != nil {
				return nil, connect.NewError(connect.CodeInvalidArgument, err)
			}
			if total += size; total > maxBurst {
				return nil, connect.NewError(connect.CodeResourceExhausted, errors.New("the request is too large"))
			}
			addProfile(labels, parsed)
		}
	}
	return connect.NewResponse(&pushv1.PushResponse{}), nil
}

// /scraped takes a profile with the labels that the scrape configuration in docs/push.md gives.
func pyroscopeHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(pushv1connect.NewPusherServiceHandler(pusher{}))
	mux.HandleFunc("/scraped", func(writer http.ResponseWriter, request *http.Request) {
		raw, _ := io.ReadAll(request.Body)
		parsed, _, err := checkProfile(raw)
		if err != nil {
			http.Error(writer, err.Error(), http.StatusBadRequest)
			return
		}
		addProfile(map[string]string{"__name__": "process_cpu", "service_name": "ctrprof"}, parsed)
	})
	return mux
}
