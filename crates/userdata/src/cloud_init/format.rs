//! The formats of cloud-init's user data, and how it tells them apart.

/// The format of the user data, or of one part of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// A YAML map of settings.
    CloudConfig,
    /// A YAML list of parts, each in a format of its own.
    Archive,
    /// Changes to the cloud-config so far.
    JsonPatch,
    /// Another format, as a Jinja template.
    Template,
    Script,
    /// A script that runs early in every boot.
    Boothook,
    /// Python code that handles further MIME types.
    PartHandler,
    /// URLs from which more user data is fetched.
    Include,
}

/// How the first line starts in each format. `#cloud-config` comes after the two that start with it.
const HEADERS: [(&str, Format); 8] = [
    ("#cloud-config-archive", Format::Archive),
    ("#cloud-config-jsonp", Format::JsonPatch),
    ("#cloud-config", Format::CloudConfig),
    ("## template: jinja", Format::Template),
    ("#!", Format::Script),
    ("#cloud-boothook", Format::Boothook),
    ("#part-handler", Format::PartHandler),
    ("#include", Format::Include),
];

impl Format {
    /// cloud-init ignores white space in front of the header, and its case.
    pub fn by_first_line(text: &str) -> Option<Self> {
        let text = text.trim_start();
        let (_, format) = HEADERS.iter().find(|(header, _)| starts_with_any_case(text, header))?;
        Some(*format)
    }

    /// `content_type` is in lower case.
    pub fn by_content_type(content_type: &str) -> Option<Self> {
        match content_type {
            "text/cloud-config" => Some(Self::CloudConfig),
            "text/cloud-config-archive" => Some(Self::Archive),
            "text/cloud-config-jsonp" => Some(Self::JsonPatch),
            "text/jinja2" => Some(Self::Template),
            "text/x-shellscript"
            | "text/x-shellscript-per-boot"
            | "text/x-shellscript-per-instance"
            | "text/x-shellscript-per-once" => Some(Self::Script),
            "text/cloud-boothook" => Some(Self::Boothook),
            "text/part-handler" => Some(Self::PartHandler),
            "text/x-include-url" | "text/x-include-once-url" => Some(Self::Include),
            _ => None,
        }
    }

    /// The format of a MIME part. With a few common types, the first line counts for more.
    pub fn of_mime_part(content_type: &str, text: &str) -> Option<Self> {
        let by_type = Self::by_content_type(content_type);
        match content_type {
            "text/plain" | "text/x-not-multipart" | "text/x-shellscript" => {
                Self::by_first_line(text).or(by_type)
            }
            _ => by_type,
        }
    }
}

/// Whether cloud-init decompresses a MIME part of this type.
pub fn is_gzip(content_type: &str) -> bool {
    matches!(
        content_type,
        "application/gzip"
            | "application/gzip-compressed"
            | "application/gzipped"
            | "application/x-compress"
            | "application/x-compressed"
            | "application/x-gunzip"
            | "application/x-gzip"
            | "application/x-gzip-compressed"
    )
}

/// `prefix` is ASCII in lower case. Only the start of `text` is converted, since it may be long.
pub fn starts_with_any_case(text: &str, prefix: &str) -> bool {
    let start: String = text.chars().take(prefix.len()).collect();
    start.to_lowercase().starts_with(prefix)
}
