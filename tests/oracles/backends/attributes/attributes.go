// Package attributes reads those of an OTLP profile, which are indices into its tables.
package attributes

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
)

// Get returns the value of the key as text, or "" if none of the indices has that key.
func Get(tables pprofile.ProfilesDictionary, indices pcommon.Int32Slice, key string) string {
	for _, index := range indices.All() {
		pair := tables.AttributeTable().At(int(index))
		if tables.StringTable().At(int(pair.KeyStrindex())) == key {
			return pair.Value().AsString()
		}
	}
	return ""
}
