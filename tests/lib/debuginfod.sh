# shellcheck shell=bash
# Servers for the tests of downloads: debuginfod, nginx in front of it, and two proxies.

ORIGIN=http://127.0.0.1:8102
FRONT=http://127.0.0.1:8180
SECURE=https://localhost:8143
PROXY=127.0.0.1:8188
# Its user is `me`, with the password `s3.cret`.
LOCKED_PROXY=127.0.0.1:8189
export ORIGIN FRONT SECURE PROXY LOCKED_PROXY

# certificate NAME ISSUER DAYS EXTENSION: NAME.pem and NAME.key. With itself as the issuer, it is a root.
certificate() {
	local issuer=(-CA "$2.pem" -CAkey "$2.key")

	[[ $1 != "$2" ]] || issuer=(-key "$1.key")
	openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$1.key" -subj "/CN=$1" -addext "$4" 2>/dev/null |
		openssl x509 -req "${issuer[@]}" -days "$3" -copy_extensions copy -out "$1.pem" 2>/dev/null
	[[ $1 == "$2" ]] || cat "$2.pem" >>"$1.pem"
}

make_certificates() {
	local names=subjectAltName=DNS:localhost,DNS:symbols.test,IP:127.0.0.1

	certificate ca ca 1 basicConstraints=CA:TRUE
	certificate middle ca 1 basicConstraints=CA:TRUE
	certificate good middle 1 "$names"
	certificate stranger stranger 1 "$names"
	certificate misnamed middle 1 subjectAltName=DNS:other.test,IP:127.0.0.2
	certificate expired middle -1 "$names"
	certificate forged misnamed 1 "$names"
}

# tls_server PORT CERTIFICATE [PROTOCOLS]
tls_server() {
	echo "server { listen 127.0.0.1:$1 ssl; ssl_certificate $2.pem; ssl_certificate_key $2.key;
		ssl_protocols ${3:-TLSv1.2 TLSv1.3}; ssl_ciphers DEFAULT:@SECLEVEL=0; include locations.conf; }"
}

configure_nginx() {
	cat >locations.conf <<-END
		location /buildid/ { proxy_pass $ORIGIN; }
		location /gzip/ { proxy_pass $ORIGIN/; proxy_set_header X-DEBUGINFOD-MAXSIZE ''; gzip on; gzip_types *; }
		location /files/ { root $SCRATCH; }
		location /chunked/ { alias $SCRATCH/files/; ssi on; ssi_types *; }
		location /private/ { proxy_pass $ORIGIN/; auth_basic symbols; auth_basic_user_file users; }
		location ~ ^/to-path(.*) { absolute_redirect off; return 302 \$1; }
		location ~ ^/to-https(.*) { return 301 $SECURE\$1; }
		location ~ ^/to-http(.*) { return 307 $FRONT\$1; }
		location /loop/ { return 302 \$request_uri; }
		location /busy/ { return 503; }
		location /rude/ { return 444; }
	END
	echo 'me:{PLAIN}p@ss' >users
	cat >nginx.conf <<-END
		daemon off; master_process off; pid nginx.pid; events {}
		http {
			log_format plain '\$server_port \$uri \$status key=\$http_x_key user=\$remote_user proxy=\$http_proxy_authorization \$gzip_ratio';
			access_log requests plain;
			client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
			server { listen ${FRONT#*//}; listen [::1]:${FRONT##*:}; include locations.conf; }
			$(tls_server "${SECURE##*:}" good)
			$(tls_server 8144 stranger)
			$(tls_server 8145 misnamed)
			$(tls_server 8146 expired)
			$(tls_server 8147 forged)
			$(tls_server 8148 good TLSv1.1)
		}
	END
}

# start_server NAME COMMAND...: it runs in the test's cgroup, so it ends with that.
start_server() {
	join_cgroup "$(mount_of pids)$PARENT/$1" "${@:2}" >>"$SCRATCH/$1.log" 2>&1 3>&- &
	disown
}

# start_proxy NAME ADDRESS [SETTING]
start_proxy() {
	printf '%s\n' "Listen ${2%:*}" "Port ${2#*:}" 'LogLevel Connect' "LogFile \"$SCRATCH/$1.requests\"" "${3:-}" >"$1.conf"
	start_server "$1" tinyproxy -d -c "$1.conf"
}

is_listening() {
	(: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

build_id_of() {
	readelf -n "$SCRATCH/$1.bin" | awk '/Build ID/ { print $3 }'
}

is_served() {
	curl -fs -o /dev/null "$ORIGIN/buildid/$(build_id_of "$1")/debuginfo"
}

# start_servers JOB...: debuginfod has the debug files of those.
start_servers() {
	local name port

	# debuginfod cannot be told to listen on loopback alone.
	[[ $(grep -c : /proc/net/dev) == 1 ]] || fail "run this through tools/test" || return
	cd "$SCRATCH" || return
	mkdir served
	for name; do
		cp "$name.debug" served/
	done
	start_server debuginfod debuginfod -F -p "${ORIGIN##*:}" -d :memory: served
	make_certificates
	configure_nginx
	start_server nginx nginx -p "$SCRATCH" -c nginx.conf -e stderr
	start_proxy proxy $PROXY
	start_proxy locked-proxy $LOCKED_PROXY 'BasicAuth me s3.cret'
	for port in "${SECURE##*:}" ${PROXY#*:} ${LOCKED_PROXY#*:}; do
		eventually is_listening "$port"
	done
	for name; do
		eventually is_served "$name"
	done
}
