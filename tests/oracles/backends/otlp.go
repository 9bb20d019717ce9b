package main

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"

	"backends/attributes"
)

// framesOf also notes each frame's type, function, file and line, and its mapping's build id.
func framesOf(tables pprofile.ProfilesDictionary, sample pprofile.Sample) (frames []string) {
	text := func(index int32) string { return tables.StringTable().At(int(index)) }
	for _, index := range tables.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
		location := tables.LocationTable().At(int(index))
		mapping := tables.MappingTable().At(int(location.MappingIndex()))
		for _, line := range location.Lines().All() {
			function := tables.FunctionTable().At(int(line.FunctionIndex()))
			frames = append(frames, text(function.NameStrindex()))
			appendTo("frames", fmt.Sprintf("%s|%s|%s:%d|%s|%s\n",
				attributes.Get(tables, location.AttributeIndices(), "profile.frame.type"),
				text(function.NameStrindex()), text(function.FilenameStrindex()), line.Line(),
				text(mapping.FilenameStrindex()),
				attributes.Get(tables, mapping.AttributeIndices(), "process.executable.build_id.gnu")))
		}
	}
	process := attributes.Get(tables, sample.AttributeIndices(), "process.executable.name")
	if process != "" && frames[0] != "[lost]" && (len(frames) > 1 || frames[0] != process) {
		frames = append(frames, process)
	}
	return frames
}

func hasZeroEntries(tables pprofile.ProfilesDictionary) bool {
	return tables.StringTable().At(0) == "" && tables.MappingTable().At(0).Equal(pprofile.NewMapping()) &&
		tables.LocationTable().At(0).Equal(pprofile.NewLocation()) &&
		tables.FunctionTable().At(0).Equal(pprofile.NewFunction()) &&
		tables.LinkTable().At(0).Equal(pprofile.NewLink()) &&
		tables.AttributeTable().At(0).Equal(pprofile.NewKeyValueAndUnit()) &&
		tables.StackTable().At(0).Equal(pprofile.NewStack())
}

func consume(_ context.Context, request pprofile.Profiles) error {
	tables := request.Dictionary()
	if !hasZeroEntries(tables) {
		return consumererror.NewPermanent(errors.New("a table does not start with a zero entry"))
	}
	for _, resource := range request.ResourceProfiles().All() {
		labels := resource.Resource().Attributes().AsRaw()
		group := groupOf(func(key string) string { value, _ := labels[key].(string); return value },
			[]string{"k8s.namespace.name", "k8s.pod.name", "k8s.container.name", "container.name"},
			"process.linux.cgroup", "service.name")
		for _, profile := range resource.ScopeProfiles().At(0).Profiles().All() {
			sampleType := tables.StringTable().At(int(profile.SampleType().TypeStrindex()))
			appendTo("series", fmt.Sprintln(sampleType, profile.Period(), uint64(profile.Time()), profile.DurationNano(), labels))
			for _, sample := range profile.Samples().All() {
				addStack(sampleType, group, framesOf(tables, sample), sample.Values().At(0))
			}
		}
	}
	return nil
}

func startCollector(ctx context.Context, address string) error {
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	settings := map[string]any{"protocols": map[string]any{"http": map[string]any{"endpoint": address}}}
	if err := confmap.NewFromStringMap(settings).Unmarshal(config); err != nil {
		return err
	}
	next, err := xconsumer.NewProfiles(consume)
	if err != nil {
		return err
	}
	receiver, err := factory.CreateProfiles(ctx, receivertest.NewNopSettings(factory.Type()), config, next)
	if err != nil {
		return err
	}
	return receiver.Start(ctx, componenttest.NewNopHost())
}
