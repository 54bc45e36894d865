//! Downloads from nginx, directly and through tinyproxy.

use tinplate_rig::{Nginx, Service, needs};

rig_tests! {
    fn case_01_a_signed_url_is_sent_unchanged_and_never_logged(bench) {
        bench.raw(4);
        bench.sh("mkdir download; gzip <raw >d.raw.gz; cp d.raw.gz download/42");
        let nginx = Nginx::start(bench, "").unwrap();
        for path in ["d.raw.gz?Expires=1&Signature=a.b%2Fhunter2~", "download/42"] {
            let finished = bench.write(nginx.url(path)).set("COMPRESSED", "true").succeeds();
            bench.assert_written(path);
            assert!(nginx.requests().unwrap().last().unwrap().starts_with(&format!("/{path} 200")));
            assert!(!finished.log.contains("hunter2"), "{}", finished.log);
        }
    }

    fn case_06_only_the_last_reply_counts_and_credentials_stay_with_their_origin(bench) {
        bench.raw(4);
        bench.sh("htpasswd -cbs users user 'hunter2/@'");
        let store = Nginx::start(bench, "").unwrap();
        let directives = format!(
            "auth_basic test; auth_basic_user_file users; location = /loop {{ return 302 /loop; }}
             location = /short {{ return 301 /next; }} location = /next {{ return 303 {}; }}",
            store.url("raw")
        );
        let front = Nginx::start(bench, &directives).unwrap();
        let with_login = |path| front.url(path).replace("//", "//user:hunter2%2F%40@");
        for path in ["raw", "short"] {
            let finished = bench.write(with_login(path)).succeeds();
            bench.assert_written(path);
            assert!(!finished.log.contains("hunter2"), "{}", finished.log);
        }
        assert!(front.requests().unwrap().iter().all(|request| request.contains("auth=Basic ")));
        assert_eq!(store.requests().unwrap(), ["/raw 200 range=- auth=-"]);
        bench.write(front.url("raw")).fails_with(&["401", "credentials"]);
        bench.write(front.url("loop")).fails_with(&["redirects more than 10 times"]);
    }

    fn case_10_proxies_and_their_exceptions(bench) {
        if !needs::root() {
            return;
        }
        bench.isolate().unwrap();
        bench.raw(2);
        bench.certificate("server").unwrap();
        let plain = Nginx::start(bench, "listen 192.0.2.7:80;").unwrap();
        let tls = Nginx::start_tls(bench, "server").unwrap();
        let config = "Port PORT\nListen 127.0.0.1\nBasicAuth user hunter2\nLogLevel Connect\nLogFile \"proxy.log\"\n";
        let proxy = Service::start(bench, "proxy.conf", config, "tinyproxy -d -c proxy.conf").unwrap();
        let address = format!("user:hunter2@127.0.0.1:{}", proxy.port);
        let proxied = || bench.sh("grep -c 'Request (file' proxy.log || true").parse::<usize>().unwrap();
        let far = |nginx: &Nginx| nginx.url("raw").replace("127.0.0.1", "images.test");
        let by_address = || "http://192.0.2.7/raw".to_owned();

        for (url, variable, exceptions, expected) in [
            (far(&plain), "HTTP_PROXY", "192.0.2.1, 10.0.0.0/8, .example.com", 1),
            (far(&plain), "http_proxy", "", 1),
            (far(&tls), "HTTPS_PROXY", "", 1),
            (far(&plain), "HTTPS_PROXY", "", 0),
            (by_address(), "HTTP_PROXY", "192.0.2.1, 10.0.0.0/8, .test", 1),
            (by_address(), "HTTP_PROXY", ".example.com,192.0.2.7", 0),
            (by_address(), "HTTP_PROXY", "192.0.2.0/24", 0),
            (far(&tls), "HTTPS_PROXY", ".test", 0),
            (plain.url("raw"), "HTTP_PROXY", "", 0),
        ] {
            let before = proxied();
            let run = bench.write(&url).set(variable, &address).set("NO_PROXY", exceptions);
            run.set("CA_CERT", "server-ca.crt").succeeds();
            bench.assert_written(&url);
            assert_eq!(proxied() - before, expected, "{url} with {variable} except {exceptions}");
        }
        let run = bench.write(far(&tls)).set("HTTPS_PROXY", address.replace("user", "nobody"));
        let finished = run.set("RETRY_ENABLED", "false").fails_with(&["through the proxy"]);
        assert!(!finished.log.contains("hunter2"), "{}", finished.log);
    }

    fn case_11_a_private_ca_is_added_to_the_other_roots(bench) {
        bench.raw(1);
        let servers = ["a", "b", "c"].map(|name| {
            bench.certificate(name).unwrap();
            Nginx::start_tls(bench, name).unwrap()
        });
        let pem = String::from_utf8(bench.get("b-ca.crt")).unwrap();
        bench.sh("mkdir roots; cp a-ca.crt roots; openssl x509 -in b-ca.crt -outform der -out b.cer");
        let extras = ["b-ca.crt", "b.cer", &pem, &pem.replace('\n', " "), &pem.replace('\n', "\r\n  ")];
        for (bundle, extra) in [("SSL_CERT_FILE", "a-ca.crt"), ("SSL_CERT_DIR", "roots")].iter().cycle().zip(extras) {
            let write = |server: &Nginx| bench.write(server.url("raw")).set(bundle.0, bundle.1).set("CA_CERT", extra);
            for server in &servers[..2] {
                write(server).succeeds();
                bench.assert_written("TLS");
            }
            write(&servers[2]).fails_with(&["unknown issuer", "CA_CERT"]);
        }
        let by_name = servers[1].url("raw").replace("127.0.0.1", "localhost");
        bench.write(by_name).set("CA_CERT", "b-ca.crt").fails_with(&["not valid for name"]);
    }

    fn a_self_signed_certificate_works_once_it_is_trusted_and_within_its_dates(bench) {
        bench.raw(1);
        bench.put("ca.cnf", "[ca]\ndefault_ca=c\n[c]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\nunique_subject=no\n\
                             default_md=sha256\npolicy=p\ncopy_extensions=copy\n[p]\ncommonName=supplied\n");
        let serve = |name: &str, from: u32, to: u32| {
            bench.sh(&format!(
                "touch index; openssl req -config /dev/null -new -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key \
                     -addext basicConstraints=critical,CA:TRUE -addext subjectAltName=IP:127.0.0.1 -out request
                 openssl ca -batch -config ca.cnf -selfsign -keyfile {name}.key -in request -out {name}.crt \
                     -startdate {from}0101000000Z -enddate {to}0101000000Z"
            ));
            Nginx::start_tls(bench, name).unwrap()
        };
        let (now, future, past) = (serve("now", 2020, 2999), serve("future", 2998, 2999), serve("past", 2020, 2021));
        bench.write(now.url("raw")).set("CA_CERT", "now.crt").succeeds();
        bench.write(now.url("raw")).set("CA_CERT", "past.crt").fails_with(&["unknown issuer"]);
        bench.write(now.url("raw").replace("127.0.0.1", "localhost")).set("CA_CERT", "now.crt").fails_with(&["name"]);
        let clock = format!("clock, which says {}", bench.sh("date -u +%Y"));
        bench.write(future.url("raw")).set("CA_CERT", "future.crt").fails_with(&["not valid yet", &clock]);
        bench.write(past.url("raw")).set("CA_CERT", "past.crt").fails_with(&["expired", &clock]);
    }

    fn content_encoding_is_undone_once_and_either_checksum_counts(bench) {
        bench.raw(4);
        bench.sh("gzip <raw >labelled.gz; gzip <raw >plain.gz; xz -0 <raw >twice.xz; gzip -k twice.xz; cp raw labelled.raw");
        let nginx = Nginx::start(bench, "gzip_static always; location /labelled { add_header Content-Encoding gzip; }").unwrap();
        for (path, summed) in [
            ("labelled.gz", "labelled.gz"), ("labelled.raw", "raw"), ("plain", "raw"), ("plain", "plain.gz"), ("twice.xz", "twice.xz"),
        ] {
            bench.write(nginx.url(path)).set("IMG_CHECKSUM", bench.sh(&format!("sha256sum {summed}"))).succeeds();
            bench.assert_written(path);
        }
        bench.write(nginx.url("plain")).set("IMG_CHECKSUM", bench.sh("sha256sum twice.xz")).fails_with(&["mismatch"]);
    }

    fn checksums_come_from_the_files_that_real_tools_write(bench) {
        bench.raw(2);
        bench.sh("gzip <raw >'my disk.gz'; cp raw other");
        let nginx = Nginx::start(bench, "").unwrap();
        let write = || bench.write(nginx.url("my%20disk.gz?a=b")).set("IMG_CHECKSUM", nginx.url("SUMS"));
        for sum in ["sha256sum", "sha512sum -b", "sha256sum --tag", "openssl dgst -sha512"] {
            bench.sh(&format!("{sum} raw 'my disk.gz' other | sed 's/$/\\r/' >SUMS"));
            write().succeeds().assert_logged(&["checksum verified"]);
        }
        bench.sh("sha256sum raw other >SUMS");
        write().fails_with(&["does not list my disk.gz"]);
        bench.assert_untouched();
        bench.sh("sed -i 's/other/my disk.gz/' SUMS");
        write().fails_with(&["checksum mismatch"]);
        bench.assert_harmless("a wrong checksum");
    }
}
