// sink takes the pushes of the profilers in the benchmark, on loopback: OTLP over gRPC on port 4317,
// and OTLP over HTTP and Pyroscope's Push API on 4318. It prints a line for each sample: the process's
// name, the count, and then the frames from the innermost, each as FUNCTION|FILE|ADDRESS. Tabs part them.
package main

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"strings"

	"connectrpc.com/connect"
	"github.com/google/pprof/profile"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/pdata/pprofile/pprofileotlp"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip"

	"backends/attributes"
)

// A peer may give an error message in place of a name.
var oneLine = strings.NewReplacer("\t", " ", "\n", " ")

func addFrame(text *strings.Builder, function, file string, address uint64) {
	fmt.Fprintf(text, "\t%s|%s|%x", oneLine.Replace(function), path.Base(file), address)
}

func addSample(text *strings.Builder, tables pprofile.ProfilesDictionary, sample pprofile.Sample, process string, count int64) {
	fmt.Fprintf(text, "%s\t%d", process, count)
	for _, index := range tables.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
		location := tables.LocationTable().At(int(index))
		file := tables.StringTable().At(int(tables.MappingTable().At(int(location.MappingIndex())).FilenameStrindex()))
		for _, line := range location.Lines().All() {
			function := tables.FunctionTable().At(int(line.FunctionIndex()))
			addFrame(text, tables.StringTable().At(int(function.NameStrindex())), file, location.Address())
		}
		if location.Lines().Len() == 0 {
			addFrame(text, "", file, location.Address())
		}
	}
	text.WriteByte('\n')
}

type otlpServer struct {
	pprofileotlp.UnimplementedGRPCServer
}

// A sample has either a count or a time for each occurrence. Its process is named by the first of three attributes.
func (*otlpServer) Export(_ context.Context, request pprofileotlp.ExportRequest) (pprofileotlp.ExportResponse, error) {
	var text strings.Builder
	tables := request.Profiles().Dictionary()
	for _, resource := range request.Profiles().ResourceProfiles().All() {
		program, _ := resource.Resource().Attributes().AsRaw()["process.executable.name"].(string)
		for _, profile := range resource.ScopeProfiles().At(0).Profiles().All() {
			for _, sample := range profile.Samples().All() {
				count := int64(sample.TimestampsUnixNano().Len())
				if count == 0 {
					count = sample.Values().At(0)
				}
				process := cmp.Or(program, attributes.Get(tables, sample.AttributeIndices(), "process.executable.name"),
					attributes.Get(tables, sample.AttributeIndices(), "thread.name"))
				addSample(&text, tables, sample, process, count)
			}
		}
	}
	_, err := os.Stdout.WriteString(text.String())
	return pprofileotlp.NewExportResponse(), err
}

func (server *otlpServer) ServeHTTP(reply http.ResponseWriter, incoming *http.Request) {
	reader, err := gzip.NewReader(incoming.Body)
	check(err)
	body, err := io.ReadAll(reader)
	check(err)
	request := pprofileotlp.NewExportRequest()
	check(request.UnmarshalProto(body))
	_, err = server.Export(incoming.Context(), request)
	check(err)
	reply.Header().Set("Content-Type", "application/x-protobuf")
}

type pusher struct{}

func (pusher) Push(_ context.Context, request *connect.Request[pushv1.PushRequest]) (*connect.Response[pushv1.PushResponse], error) {
	var text strings.Builder
	for _, series := range request.Msg.Series {
		for _, raw := range series.Samples {
			parsed, err := profile.ParseData(raw.RawProfile)
			check(err)
			for _, sample := range parsed.Sample {
				fmt.Fprintf(&text, "%s\t%d", strings.Join(sample.Label["process.name"], ""), sample.Value[0])
				for _, location := range sample.Location {
					for _, line := range location.Line {
						addFrame(&text, line.Function.Name, location.Mapping.File, location.Address)
					}
					if len(location.Line) == 0 {
						addFrame(&text, "", location.Mapping.File, location.Address)
					}
				}
				text.WriteByte('\n')
			}
		}
	}
	_, err := os.Stdout.WriteString(text.String())
	return connect.NewResponse(&pushv1.PushResponse{}), err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:4317")
	check(err)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(64 << 20))
	pprofileotlp.RegisterGRPCServer(server, &otlpServer{})
	go func() { check(server.Serve(listener)) }()
	http.Handle("/v1development/profiles", &otlpServer{})
	http.Handle(pushv1connect.NewPusherServiceHandler(pusher{}))
	check(http.ListenAndServe("127.0.0.1:4318", nil))
}
