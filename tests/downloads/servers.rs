//! Downloads from nginx, directly and through tinyproxy.

use tinplate_rig::{Nginx, Service, needs};

use crate::fixture::Fixture;

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_signed_url_is_sent_unchanged_and_never_logged() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    fixture.sh("mkdir download; gzip <raw >d.raw.gz; cp d.raw.gz download/42");
    let nginx = Nginx::start(fixture, "").unwrap();
    for path in ["d.raw.gz?Expires=1&Signature=a.b%2Fhunter2~", "download/42"] {
        let finished = fixture.image2disk(nginx.url(path)).set("COMPRESSED", "true").succeeds();
        fixture.assert_written(path);
        assert!(nginx.requests().unwrap().last().unwrap().starts_with(&format!("/{path} 200")));
        assert!(!finished.log.contains("hunter2"), "{}", finished.log);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn only_the_last_reply_counts_and_credentials_stay_with_their_origin() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    fixture.sh("htpasswd -cbs users user 'hunter2/@'");
    let store = Nginx::start(fixture, "").unwrap();
    let directives = format!(
        "auth_basic test; auth_basic_user_file users; location = /loop {{ return 302 /loop; }}
             location = /short {{ return 301 /next; }} location = /next {{ return 303 {}; }}",
        store.url("raw")
    );
    let front = Nginx::start(fixture, &directives).unwrap();
    let with_login = |path| front.url(path).replace("//", "//user:hunter2%2F%40@");
    for path in ["raw", "short"] {
        let finished = fixture.image2disk(with_login(path)).succeeds();
        fixture.assert_written(path);
        assert!(!finished.log.contains("hunter2"), "{}", finished.log);
    }
    assert!(front.requests().unwrap().iter().all(|request| request.contains("auth=Basic ")));
    assert_eq!(store.requests().unwrap(), ["/raw 200 range=- auth=-"]);
    fixture.image2disk(front.url("raw")).fails_with(&["401", "credentials"]);
    fixture.image2disk(front.url("loop")).fails_with(&["redirects more than 10 times"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_proxy_is_used_unless_no_proxy_names_the_host() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.isolate().unwrap();
    fixture.make_image(2);
    fixture.certificate("server").unwrap();
    let plain = Nginx::start(fixture, "listen 192.0.2.7:80;").unwrap();
    let tls = Nginx::start_tls(fixture, "server").unwrap();
    let config = "Port PORT\nListen 127.0.0.1\nBasicAuth user hunter2\nLogLevel Connect\nLogFile \"proxy.log\"\n";
    let proxy =
        Service::start(fixture, "proxy.conf", config, "tinyproxy -d -c proxy.conf").unwrap();
    let address = format!("user:hunter2@127.0.0.1:{}", proxy.port);
    let proxied_requests =
        || fixture.sh("grep -c 'Request (file' proxy.log || true").parse::<usize>().unwrap();
    // A loopback address never goes through a proxy, so these two reach the servers in other ways.
    let by_name = |nginx: &Nginx| nginx.url("raw").replace("127.0.0.1", "images.test");
    let by_address = || "http://192.0.2.7/raw".to_owned();

    for (url, variable, exceptions, expected_requests) in [
        (by_name(&plain), "HTTP_PROXY", "192.0.2.1, 10.0.0.0/8, .example.com", 1),
        (by_name(&plain), "http_proxy", "", 1),
        (by_name(&tls), "HTTPS_PROXY", "", 1),
        (by_name(&plain), "HTTPS_PROXY", "", 0),
        (by_address(), "HTTP_PROXY", "192.0.2.1, 10.0.0.0/8, .test", 1),
        (by_address(), "HTTP_PROXY", ".example.com,192.0.2.7", 0),
        (by_address(), "HTTP_PROXY", "192.0.2.0/24", 0),
        (by_name(&tls), "HTTPS_PROXY", ".test", 0),
        (plain.url("raw"), "HTTP_PROXY", "", 0),
    ] {
        let before = proxied_requests();
        let run = fixture.image2disk(&url).set(variable, &address).set("NO_PROXY", exceptions);
        run.set("CA_CERT", "server-ca.crt").succeeds();
        fixture.assert_written(&url);
        assert_eq!(
            proxied_requests() - before,
            expected_requests,
            "{url} with {variable} except {exceptions}"
        );
    }
    let run =
        fixture.image2disk(by_name(&tls)).set("HTTPS_PROXY", address.replace("user", "nobody"));
    let finished = run.set("RETRY_ENABLED", "false").fails_with(&["through the proxy"]);
    assert!(!finished.log.contains("hunter2"), "{}", finished.log);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_private_ca_is_added_to_the_other_roots() {
    let fixture = &Fixture::new();
    fixture.make_image(1);
    // Three servers with a CA each. The system's roots have a's, CA_CERT has b's, and none has c's.
    let servers = ["a", "b", "c"].map(|name| {
        fixture.certificate(name).unwrap();
        Nginx::start_tls(fixture, name).unwrap()
    });
    let pem = fixture.text("b-ca.crt");
    fixture.sh("mkdir roots; cp a-ca.crt roots; openssl x509 -in b-ca.crt -outform der -out b.cer");
    // CA_CERT as a PEM file, as a DER file, and as text that YAML has folded or indented.
    let ca_certs =
        ["b-ca.crt", "b.cer", &pem, &pem.replace('\n', " "), &pem.replace('\n', "\r\n  ")];
    let system_roots = [("SSL_CERT_FILE", "a-ca.crt"), ("SSL_CERT_DIR", "roots")];
    for ((variable, roots), ca_cert) in system_roots.into_iter().cycle().zip(ca_certs) {
        let write = |server: &Nginx| {
            fixture.image2disk(server.url("raw")).set(variable, roots).set("CA_CERT", ca_cert)
        };
        for server in &servers[..2] {
            write(server).succeeds();
            fixture.assert_written("TLS");
        }
        write(&servers[2]).fails_with(&["unknown issuer", "CA_CERT"]);
    }
    let by_name = servers[1].url("raw").replace("127.0.0.1", "localhost");
    fixture.image2disk(by_name).set("CA_CERT", "b-ca.crt").fails_with(&["not valid for name"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_self_signed_certificate_works_once_it_is_trusted_and_within_its_dates() {
    let fixture = &Fixture::new();
    fixture.make_image(1);
    fixture.put("ca.cnf", "[ca]\ndefault_ca=c\n[c]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\nunique_subject=no\n\
                             default_md=sha256\npolicy=p\ncopy_extensions=copy\n[p]\ncommonName=supplied\n");
    // A server whose certificate signs itself, and is valid between the starts of two years.
    let serve = |name: &str, from: u32, to: u32| {
        fixture.sh(&format!(
            "touch index; openssl req -config /dev/null -new -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key \
                     -addext basicConstraints=critical,CA:TRUE -addext subjectAltName=IP:127.0.0.1 -out request
                 openssl ca -batch -config ca.cnf -selfsign -keyfile {name}.key -in request -out {name}.crt \
                     -startdate {from}0101000000Z -enddate {to}0101000000Z"
        ));
        Nginx::start_tls(fixture, name).unwrap()
    };
    let now = serve("now", 2020, 2999);
    let future = serve("future", 2998, 2999);
    let past = serve("past", 2020, 2021);
    fixture.image2disk(now.url("raw")).set("CA_CERT", "now.crt").succeeds();
    fixture.image2disk(now.url("raw")).set("CA_CERT", "past.crt").fails_with(&["unknown issuer"]);
    fixture
        .image2disk(now.url("raw").replace("127.0.0.1", "localhost"))
        .set("CA_CERT", "now.crt")
        .fails_with(&["name"]);
    let clock = format!("clock, which says {}", fixture.sh("date -u +%Y"));
    fixture
        .image2disk(future.url("raw"))
        .set("CA_CERT", "future.crt")
        .fails_with(&["not valid yet", &clock]);
    fixture.image2disk(past.url("raw")).set("CA_CERT", "past.crt").fails_with(&["expired", &clock]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn content_encoding_is_undone_once_and_either_checksum_counts() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    fixture.sh("gzip <raw >labelled.gz; gzip <raw >plain.gz; xz -0 <raw >twice.xz; gzip -k twice.xz; cp raw labelled.raw");
    let nginx = Nginx::start(
        fixture,
        "gzip_static always; location /labelled { add_header Content-Encoding gzip; }",
    )
    .unwrap();
    for (path, summed) in [
        ("labelled.gz", "labelled.gz"),
        ("labelled.raw", "raw"),
        ("plain", "raw"),
        ("plain", "plain.gz"),
        ("twice.xz", "twice.xz"),
    ] {
        fixture
            .image2disk(nginx.url(path))
            .set("IMG_CHECKSUM", fixture.sh(&format!("sha256sum {summed}")))
            .succeeds();
        fixture.assert_written(path);
    }
    fixture
        .image2disk(nginx.url("plain"))
        .set("IMG_CHECKSUM", fixture.sh("sha256sum twice.xz"))
        .fails_with(&["mismatch"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn checksums_come_from_the_files_that_real_tools_write() {
    let fixture = &Fixture::new();
    fixture.make_image(2);
    fixture.sh("gzip <raw >'my disk.gz'; cp raw other");
    let nginx = Nginx::start(fixture, "").unwrap();
    let write =
        || fixture.image2disk(nginx.url("my%20disk.gz?a=b")).set("IMG_CHECKSUM", nginx.url("SUMS"));
    for sum in ["sha256sum", "sha512sum -b", "sha256sum --tag", "openssl dgst -sha512"] {
        fixture.sh(&format!("{sum} raw 'my disk.gz' other | sed 's/$/\\r/' >SUMS"));
        write().succeeds().assert_logged(&["checksum verified"]);
    }
    fixture.sh("sha256sum raw other >SUMS");
    write().fails_with(&["does not list my disk.gz"]);
    fixture.assert_untouched();
    fixture.sh("sed -i 's/other/my disk.gz/' SUMS");
    write().fails_with(&["checksum mismatch"]);
    fixture.assert_not_bootable("a wrong checksum");
}
