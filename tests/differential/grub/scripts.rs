//! Random GRUB scripts, for a disk whose partitions have the labels `one` and `two`.

use fastrand::Rng;

use crate::random::pick;

/// The second partition's filesystem.
pub const UUID: &str = "0a1b2c3d-1111-4222-8333-444455556666";
/// How many a config makes. Each may search for a file `both-N`, which is on both partitions.
pub const EXPERIMENTS: usize = 24;

/// Operands for `test`: numbers, strings and paths.
const NUMBERS: &[&str] = &["0", "1", "2", "10", "010", "0x10", "-1", "7up", "$n", "8"];
const TEXTS: &[&str] =
    &["a", "b", "''", "\"$empty\"", "\"$spaced\"", "x$empty", "$word", "k-9", "k-10"];
const PATHS: &[&str] = &[
    "/kernel",
    "/empty",
    "/grub",
    "/grub/",
    "/missing",
    "/second",
    "$prefix/grubenv",
    "(hd0,gpt2)",
    "(hd0,gpt2)/second",
    "(hd0,2)/second",
    "(hd0,msdos2)/second",
    "(hd0,gpt7)",
    "(hd0,gpt7)/kernel",
    "(hd1,gpt1)/kernel",
    "(md/array)",
    "(md/array)/kernel",
    "(lvm/vg-root)/grub",
    "($root)/kernel",
];
/// Pieces of a word, which are glued together.
const PIECES: &[&str] = &[
    "a",
    "b=c",
    "/d,e",
    "x#y",
    "'s q'",
    "\"d q\"",
    "''",
    r"\;",
    r"\&",
    r"\ ",
    r"\$",
    r"\\",
    r"\x20",
    r"'\x20'",
    r#""\x20""#,
    r#""\$\"""#,
    r"\'",
    "'$word;{|}'",
    "${word}",
    "\"$word\"",
    "${spaced}",
    "\"${spaced}\"",
    "${empty}",
    "${slashed}",
    "$1z",
    "''$\"t\"",
    "\\\n-",
    "${saved}",
];
/// Arguments to add, most of which mean something in GRUB's language.
const KERNEL_ARGUMENTS: &[&str] = &[
    "ds=nocloud;s=http://h/",
    "u=http://h/?a=1&b=2",
    "p=a|b",
    "r=<x>",
    "j={a}",
    "h=#1",
    "#",
    "3",
    "q=\"r s\"",
    "\"t u\"",
    "glob=*?[a]",
    "quiet",
    "console=ttyS0,115200",
    "old=new",
    "e=",
    "]]",
    "fi",
    "[[",
    "function",
    "odd=(y)!~`",
];

/// From one to `most` results of `one`.
fn several(random: &mut Rng, most: usize, mut one: impl FnMut(&mut Rng) -> String) -> Vec<String> {
    (0..random.usize(1..=most)).map(|_| one(random)).collect()
}

/// A word of up to three pieces, each quoted or escaped in its own way.
fn word(random: &mut Rng) -> String {
    several(random, 3, |random| pick(random, PIECES).to_owned()).concat()
}

/// Arguments for `CMD_LINE_APPEND`, no two the same.
pub fn kernel_arguments(random: &mut Rng) -> Vec<&'static str> {
    random.choose_multiple(KERNEL_ARGUMENTS.iter().copied(), 4)
}

/// An expression for `test`, nested at most `depth` deep.
fn expression(random: &mut Rng, depth: u32) -> String {
    let compare = |random: &mut Rng, operands, operators| {
        [pick(random, operands), pick(random, operators), pick(random, operands)].join(" ")
    };
    match random.u32(..if depth == 0 { 6 } else { 11 }) {
        0 => compare(random, NUMBERS, &["-eq", "-ne", "-lt", "-le", "-gt", "-ge"]),
        1 => compare(random, TEXTS, &["=", "==", "!=", "'<'", "'<='", "'>'", "'>='"]),
        2 => compare(random, &["k-9", "k-10", "k-19", "k-100"], &["-pgt", "-plt"]),
        3 => format!("{} {}", pick(random, &["-n", "-z", ""]), pick(random, TEXTS)),
        4 | 5 => format!("{} {}", pick(random, &["-e", "-f", "-d", "-s"]), pick(random, PATHS)),
        6 => format!("! {}", expression(random, depth - 1)),
        7 => format!("( {} )", expression(random, depth - 1)),
        _ => {
            let left = expression(random, depth - 1);
            let right = expression(random, depth - 1);
            format!("{left} {} {right}", pick(random, &["-a", "-o"]))
        }
    }
}

/// One way to search: by label, by UUID or by file.
struct SearchBy<'a> {
    /// The flags of `search` that choose it.
    flags: &'a [&'a str],
    /// The command that searches only this way.
    command: &'a str,
    /// What may be searched for. The last is on no partition.
    keys: &'a [&'a str],
}

/// A `search` that may set `found` or `root`.
fn search(random: &mut Rng, index: usize) -> String {
    let on_both = format!("/both-{index}");
    let files = ["/second", &on_both, &on_both, "/none"];
    let SearchBy { flags, command, keys } = match random.u32(..3) {
        0 => SearchBy {
            flags: &["--label", "-l", "-nl"],
            command: "search.fs_label",
            keys: &["one", "two", "three"],
        },
        1 => SearchBy {
            flags: &["--fs-uuid", "-u", "-nu"],
            command: "search.fs_uuid",
            keys: &[UUID, "1234-ABCD"],
        },
        _ => SearchBy { flags: &["--file", "-f", "-nf"], command: "search.file", keys: &files },
    };
    let key = pick(random, keys);
    if random.u32(..5) == 0 {
        return format!(
            "{command} {key} {}",
            pick(random, &["", "found", "root", "found hd0,gpt1"])
        );
    }
    let set =
        pick(random, &["--set=found", "--set found", "-s found", "--set", "-s", "--set=root", ""]);
    let other =
        pick(random, &["--no-floppy", "--hint hd0,gpt1", "--hint=hd0,gpt1", "--hint-new=x", ""]);
    let mut words = [pick(random, flags), key, set, other];
    random.shuffle(&mut words);
    format!("search {}", words.join(" "))
}

/// Commands that leave what they found in the variable `result`.
fn experiment(random: &mut Rng, index: usize) -> String {
    let condition = expression(random, 3);
    match random.u32(..12) {
        0..=2 => format!("if [ {condition} ]; then result=yes; else result=no; fi"),
        3 => format!(
            "if ! test {condition}; then result=not; elif [ $empty ]; then result=empty; fi"
        ),
        4..=6 => format!(
            "unset found; if {}; then result=ok; fi; result=\"$result:$found:$root\"; set root=(hd0,gpt1)",
            search(random, index)
        ),
        7 => format!("set result={} other=1; result=\"$result$other\"", word(random)),
        8 => format!(
            "for i in 1 2; do for j in {} z; do result=\"$result$i\"; {}; result=\"$result.\"; done; done",
            word(random),
            pick(random, &["break", "break 2", "continue", "continue 2", "break 5", "true"])
        ),
        9 => format!(
            "function f {{ {}; count {}; if [ {condition} ]; then return 1; fi; }}\nf a 'b c' {}; result=\"$result:$?\"",
            pick(random, &["true", "shift", "shift 2", "shift 9", "setparams x"]),
            pick(random, &["$@", "\"$@\"", "$*", "\"$*\"", "x\"$@\"y", "$2"]),
            word(random)
        ),
        10 => "until [ \"$result\" = ... ]; do eval 'result=\"$result.\"'; done".to_owned(),
        _ => format!(
            "{} {}; result=\"$?$sourced\"",
            pick(random, &["source", "configfile"]),
            pick(random, &["/none", "/grub/more.cfg"])
        ),
    }
}

/// A menu entry that passes its name, some random words and `results` to the kernel.
fn entry(random: &mut Rng, name: &str, results: &str) -> String {
    let id =
        pick(random, &["--id id-NAME", "--id=id-NAME", "--class c --unrestricted", "--id 2-NAME"]);
    let words = several(random, 4, word).join(" ");
    let command = format!("linux /kernel entry={name} old=1 \"$chosen\" {words} {results}");
    let command = if random.bool() { command } else { format!("if {command}; then true; fi") };
    format!(
        "menuentry 'Title {name}' {} {{\n{command}\ninitrd /empty\n}}\n",
        id.replace("NAME", name)
    )
}

/// A config that makes some experiments, and gives their results to each entry's kernel.
pub fn config(random: &mut Rng) -> String {
    let mut script = String::from(
        "word=w; n=8; spaced=' x  y '; slashed='a\\b'; export word spaced\nload_env\n\
         function count { result=\"$#:$1\"; }\n",
    );
    let mut results = String::new();
    for index in 0..EXPERIMENTS {
        script += &format!("result=\n{}\nr{index}=\"$result\"\n", experiment(random, index));
        // What is not exported is empty in a submenu.
        if index % 8 != 0 {
            script += &format!("export r{index}\n");
        }
        results += &format!(" \"r{index}=$r{index}\"");
    }
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| entry(random, name, &results));
    let inner_default = pick(random, &["", "", "set default=1"]);
    let default = pick(
        random,
        &[
            "",
            "0",
            "1",
            "2",
            "9",
            "02",
            "Title d",
            "id-d",
            "2-d",
            "id-c",
            "Title c",
            "1>1",
            "1>9",
            "more>id-c",
            "More >> less>Title c",
            "1>Title c",
            "saved",
            "$saved",
            "2>1",
        ],
    );
    format!(
        "{script}set default=\"{default}\"\n{a}submenu 'More > less' --id more {{\n{inner_default}\n{b}{c}}}\n{d}"
    )
}

/// The `options` of a BLS entry, as someone writes them who knows that they are script text.
pub fn options(random: &mut Rng) -> String {
    let choices =
        &["ro", "old=1", r"a=b\;c", "'s=q r'", "\"d=q r\"", r"e=f\&g", "$kernelopts", "k=x#y"];
    let options = several(random, 4, |random| pick(random, choices).to_owned()).join(" ");
    format!("root=x {options}{}", pick(random, &["", "", " # note", " z=1;y=2 lost"]))
}
