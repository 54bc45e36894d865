//! From `CMD_LINE` to programs and their arguments.

use std::path::Path;

use anyhow::ensure;

/// What to run. It may hold secrets, so only programs' names are ever shown.
pub struct CommandLine<'a> {
    text: &'a str,
    /// Each is a program and its arguments.
    pub commands: Vec<Vec<&'a str>>,
}

impl<'a> CommandLine<'a> {
    pub fn new(text: &'a str, interpreter: Option<&'a str>) -> anyhow::Result<Self> {
        let words = |part: &'a str| part.trim().split(' ').filter(|word| !word.is_empty());
        let mut commands: Vec<Vec<_>> = match interpreter {
            Some(interpreter) => vec![words(interpreter).chain([text]).collect()],
            None => text.split(';').map(|part| words(part).collect()).collect(),
        };
        commands.retain(|words| !words.is_empty());
        ensure!(!commands.is_empty(), "CMD_LINE holds no command; give one");
        Ok(Self { text, commands })
    }

    /// Whether it seems to mount `point`, or a directory above it, by itself. Templates do that to
    /// complete a bare chroot, and mount fails on what is mounted already.
    pub fn mounts(&self, point: &Path) -> bool {
        self.text.replace("\\\n", " ").split([';', '&', '|', '\n']).any(|command| {
            let words = command.split_whitespace().map(|it| it.trim_matches(['"', '\'', '(', ')']));
            let mut arguments = words.skip_while(|word| !Path::new(word).ends_with("mount"));
            arguments.any(|word| word.starts_with('/') && word != "/" && point.starts_with(word))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_and_semicolons_make_no_empty_words() {
        let line = CommandLine::new("a  1; b 2 ;;\nc;", None).unwrap();
        assert_eq!(line.commands, [vec!["a", "1"], vec!["b", "2"], vec!["c"]]);
        let line = CommandLine::new("a  1; b", Some("sh  -c")).unwrap();
        assert_eq!(line.commands, [["sh", "-c", "a  1; b"]]);
        assert!(CommandLine::new("; ;", None).is_err());
    }

    #[test]
    fn sees_what_a_command_mounts_itself() {
        for (text, expected) in [
            ("mkdir -p /boot/efi && /bin/mount /dev/sda1 '/boot/efi/'", true),
            ("mount -t ext4 \\\n /dev/sda2 /boot", true),
            ("mount -a; ls /boot/efi", false),
            ("umount /boot/efi; mount -o remount,rw /; mount /dev/sda1 /boot/efi2", false),
        ] {
            let line = CommandLine::new(text, None).unwrap();
            assert_eq!(line.mounts("/boot/efi".as_ref()), expected, "{text}");
        }
    }
}
