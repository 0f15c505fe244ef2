module github.com/tagwire/tagwire/internal/test/api/_diff

go 1.26.0

require golang.org/x/exp v0.0.0-20261211212107-2c960c75c82f

require golang.org/x/tools v0.54.0 // indirect
