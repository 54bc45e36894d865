//! What is timed.

use super::images::Image::{self, Os, Sparse};

/// One way to pack an image, and the fastest tool that unpacks it.
pub struct Codec {
    pub name: &'static str,
    /// Makes `packed` from `$RAW`.
    pub pack: &'static str,
    /// Decodes the file `image` and throws the result away.
    pub alone: &'static str,
    /// Decodes stdin to stdout, as people do in a pipeline. `None` for a format that must seek.
    pub filter: Option<&'static str>,
}

const ZSTD: Codec = Codec {
    name: "zstd",
    pack: r#"zstd -q -T0 -9 --zstd=wlog=23 "$RAW" -o packed"#,
    alone: "zstd -dcf image >/dev/null",
    filter: Some("zstd -dc"),
};

const GZIP: Codec = Codec {
    name: "gzip",
    pack: r#"pigz <"$RAW" >packed"#,
    alone: "igzip -dc <image >/dev/null",
    filter: Some("igzip -dc"),
};

const XZ: Codec = Codec {
    name: "xz",
    pack: r#"xz -T0 -2 <"$RAW" >packed"#,
    alone: "xz -T0 -dc <image >/dev/null",
    filter: Some("xz -T0 -dc"),
};

const BZIP2: Codec = Codec {
    name: "bzip2",
    pack: r#"lbzip2 <"$RAW" >packed"#,
    alone: "lbzip2 -dc <image >/dev/null",
    filter: Some("lbzip2 -dc"),
};

const LZ4: Codec = Codec {
    name: "lz4",
    pack: r#"lz4 -9 <"$RAW" >packed"#,
    alone: "lz4 -dc <image >/dev/null",
    filter: Some("lz4 -dc"),
};

const QCOW2: Codec = Codec {
    name: "qcow2",
    pack: r#"qemu-img convert -c -f raw -O qcow2 "$RAW" packed"#,
    alone: r#"qemu-img convert -n -f qcow2 --target-image-opts image "driver=null-co,size=$SIZE""#,
    filter: None,
};

pub struct Row {
    pub image: Image,
    pub codec: Codec,
    pub tls: bool,
    /// How many copies of the packed image are joined into one.
    pub copies: usize,
    /// The link's limit in Mbit/s.
    pub link: Option<u64>,
    /// The write limit in MB/s of a disk that has no write-zeroes command.
    pub slow_disk: Option<u64>,
}

const fn row(image: Image, codec: Codec) -> Row {
    Row { image, codec, tls: false, copies: 1, link: None, slow_disk: None }
}

pub const ROWS: [Row; 16] = [
    row(Sparse, ZSTD),
    row(Sparse, GZIP),
    row(Os, ZSTD),
    row(Os, GZIP),
    row(Os, XZ),
    row(Os, BZIP2),
    row(Os, LZ4),
    row(Os, QCOW2),
    Row { tls: true, ..row(Os, ZSTD) },
    Row { link: Some(200), ..row(Os, ZSTD) },
    Row { slow_disk: Some(250), ..row(Os, ZSTD) },
    Row { link: Some(200), slow_disk: Some(250), ..row(Os, ZSTD) },
    Row { link: Some(200), slow_disk: Some(250), ..row(Os, GZIP) },
    Row { link: Some(200), slow_disk: Some(500), ..row(Sparse, ZSTD) },
    Row { copies: 10, ..row(Os, ZSTD) },
    Row { copies: 10, ..row(Os, GZIP) },
];

impl Row {
    pub fn name(&self) -> String {
        let copies = if self.copies > 1 { format!(" ×{}", self.copies) } else { String::new() };
        let mut parts = vec![self.image.name().to_owned() + &copies, self.codec.name.to_owned()];
        parts.extend(self.tls.then(|| "TLS".to_owned()));
        parts.extend(self.link.map(|rate| format!("{rate} Mbit/s link")));
        parts.extend(self.slow_disk.map(|rate| format!("{rate} MB/s disk")));
        parts.join(", ")
    }

    /// The most that image2disk should take, in multiples of its floor.
    pub fn target(&self) -> f64 {
        if self.link.or(self.slow_disk).is_some() { 1.05 } else { 1.1 }
    }
}
