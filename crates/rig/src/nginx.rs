//! nginx, serving a workshop's directory.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Service, Workshop};

/// A running nginx.
#[derive(Debug)]
pub struct Nginx {
    /// The server.
    pub service: Service,
    scheme: &'static str,
    log: PathBuf,
}

impl Nginx {
    /// Serves the directory by HTTP. `directives` go in the `server` block.
    pub fn start(shop: &Workshop, directives: &str) -> anyhow::Result<Self> {
        Self::serve(shop, "http", &format!("listen 127.0.0.1:PORT; {directives}"))
    }

    /// Serves it by HTTPS, with the certificate that [`Workshop::certificate`] made as `name`.
    pub fn start_tls(shop: &Workshop, name: &str) -> anyhow::Result<Self> {
        Self::start_tls_with(shop, name, "")
    }

    /// Like [`Nginx::start_tls`], with `directives` in the `server` block.
    pub fn start_tls_with(shop: &Workshop, name: &str, directives: &str) -> anyhow::Result<Self> {
        let listen = "listen 127.0.0.1:PORT ssl; ssl_protocols TLSv1.2 TLSv1.3;";
        let keys = format!("ssl_certificate {name}.crt; ssl_certificate_key {name}.key;");
        Self::serve(shop, "https", &format!("{listen} {keys} {directives}"))
    }

    fn serve(shop: &Workshop, scheme: &'static str, server: &str) -> anyhow::Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("nginx-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = temporary.map(|kind| format!("{kind}_temp_path {name}.tmp;")).concat();
        let config = format!(
            "daemon off; master_process off; pid {name}.pid; error_log stderr; events {{}}
             http {{
                 {temporary} sendfile on; absolute_redirect off; default_type application/octet-stream;
                 log_format short '$request_uri $status range=$http_range auth=$http_authorization';
                 access_log {name}.log short;
                 server {{ root .; {server} }}
             }}"
        );
        let service = Service::start(
            shop,
            &name,
            &config,
            &format!("nginx -e stderr -p \"$PWD\" -c {name}"),
        )?;
        Ok(Self { service, scheme, log: shop.path(&format!("{name}.log")) })
    }

    /// The URL of `path`.
    pub fn url(&self, path: &str) -> String {
        format!("{}://127.0.0.1:{}/{path}", self.scheme, self.service.port)
    }

    /// The finished requests, as `<uri> <status> range=<Range> auth=<Authorization>`.
    pub fn requests(&self) -> anyhow::Result<Vec<String>> {
        // nginx logs a request before it takes the next, so a new connection's answer is a barrier.
        let mut barrier = std::net::TcpStream::connect(("127.0.0.1", self.service.port))?;
        std::io::Write::write_all(&mut barrier, b"GET /barrier HTTP/1.0\r\n\r\n")?;
        std::io::copy(&mut barrier, &mut std::io::sink())?;
        let log = std::fs::read_to_string(&self.log)?;
        Ok(log.lines().filter(|line| !line.starts_with("/barrier")).map(Into::into).collect())
    }
}

impl Workshop {
    /// Makes `<name>.crt` and `<name>.key` for 127.0.0.1 and images.test, signed by a new CA in
    /// `<name>-ca.crt`.
    pub fn certificate(&self, name: &str) -> anyhow::Result<()> {
        let request = "openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        self.run(&format!(
            "{request} -subj /CN={name}-ca -addext basicConstraints=critical,CA:TRUE \
                 -keyout {name}-ca.key -out {name}-ca.crt
             {request} -subj /CN={name} -addext subjectAltName=IP:127.0.0.1,DNS:images.test \
                 -CA {name}-ca.crt -CAkey {name}-ca.key -keyout {name}.key -out {name}.crt"
        ))
        .map(drop)
    }
}
