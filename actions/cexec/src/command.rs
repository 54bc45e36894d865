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
    /// An `interpreter` gets all of `text` as its last argument. Without one, `text` is cut at
    /// semicolons and spaces, with no quoting.
    pub fn new(text: &'a str, interpreter: Option<&'a str>) -> anyhow::Result<Self> {
        let commands: Vec<_> = match interpreter {
            Some(interpreter) => {
                let mut command = split_at_spaces(interpreter);
                command.push(text);
                vec![command]
            }
            None => {
                text.split(';').map(split_at_spaces).filter(|words| !words.is_empty()).collect()
            }
        };
        ensure!(!commands.is_empty(), "CMD_LINE holds no command; give one");
        Ok(Self { text, commands })
    }

    /// Whether it seems to mount `point`, or a directory above it, by itself. Templates do that to
    /// complete a bare chroot, and mount fails on what is mounted already.
    pub fn seems_to_mount(&self, point: &Path) -> bool {
        let without_continuations = self.text.replace("\\\n", " ");
        let mut shell_commands = without_continuations.split([';', '&', '|', '\n']);
        shell_commands.any(|command| is_mount_command_for(command, point))
    }

    /// The paths in it that are below `directory`, as absolute paths from there.
    pub fn paths_below(&self, directory: &str) -> Vec<&'a Path> {
        let ends_word =
            |character: char| character.is_whitespace() || "\"';&|()<>".contains(character);
        let rests = self.text.split(directory).skip(1).filter(|rest| rest.starts_with('/'));
        rests.filter_map(|rest| rest.split(ends_word).next()).map(Path::new).collect()
    }
}

fn split_at_spaces(text: &str) -> Vec<&str> {
    text.trim().split(' ').filter(|word| !word.is_empty()).collect()
}

/// Whether one shell command runs `mount` with `point`, or a directory above it, as an argument.
fn is_mount_command_for(command: &str, point: &Path) -> bool {
    let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '(', ')']));
    // As a path, `/bin/mount` ends with `mount`, and `umount` does not.
    let mut from_mount = words.skip_while(|word| !Path::new(word).ends_with("mount"));
    // `/` is above every point, but a command that names it only remounts the root.
    from_mount.any(|word| word.starts_with('/') && word != "/" && point.starts_with(word))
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
    fn finds_the_paths_below_a_directory() {
        let line = CommandLine::new("cp '/m/@/a' /m/b;ls /m /mnt/c >/m/d", None).unwrap();
        assert_eq!(line.paths_below("/m"), ["/@/a", "/b", "/d"].map(Path::new));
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
            assert_eq!(line.seems_to_mount("/boot/efi".as_ref()), expected, "{text}");
        }
    }
}
