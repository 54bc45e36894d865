//! Checksum files, as coreutils, OpenSSL and GnuPG write them.

use tinplate_vm::debian::SUITE;

use crate::fixture::Fixture;
use crate::process::finish;

/// The algorithms that the actions check, by Gentoo's headings, each with a command that prints
/// `<hex>  name`.
const CHECKED: [(&str, &str); 3] =
    [("SHA256", "sha256sum"), ("SHA384", "sha384sum"), ("SHA512", "sha512sum")];
/// Those that they do not check. Most have digests as long as one of the above.
const OTHERS: [(&str, &str); 7] = [
    ("MD5", "md5sum"),
    ("BLAKE2B", "b2sum"),
    ("BLAKE2S", "openssl dgst -r -blake2s256"),
    ("SHA3_256", "openssl dgst -r -sha3-256"),
    ("SHA3_512", "openssl dgst -r -sha3-512"),
    ("SHA512/256", "openssl dgst -r -sha512-256"),
    ("SM3", "openssl dgst -r -sm3"),
];

/// A fixture with the image `raw`, and another file for the sums to list.
fn fixture_with_image() -> Fixture {
    let fixture = Fixture::new();
    fixture.make_image(1);
    fixture.sh("echo other >other; truncate -s 2M disk");
    fixture
}

/// image2disk, set to check `raw` against the checksum file `sums`.
fn write(fixture: &Fixture, sums: &str) -> tinplate_rig::ActionRun {
    let run = fixture.action("image2disk").set("IMG_URL", "raw").set("DEST_DISK", "disk");
    run.set("IMG_CHECKSUM", format!("./{sums}"))
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_digest_counts_as_the_algorithm_that_its_section_names() {
    let fixture = fixture_with_image();
    let digests =
        |(name, command): (&'static str, &str)| (name, fixture.sh(&format!("{command} other raw")));
    let checked = CHECKED.map(digests);
    let others = OTHERS.map(digests);
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..4);
        let mut sections = random.choose_multiple(&others, count);
        sections.extend(random.choice(&checked));
        random.shuffle(&mut sections);
        // `@` stands for the algorithm's name.
        let heading = ["# @ HASH", "@:", "\n### @ checksums\n", "[@]"][random.usize(..4)];
        let section =
            |(name, lines): &&(&str, String)| format!("{}\n{lines}\n", heading.replace('@', name));
        let text: String = sections.iter().map(section).collect();
        fixture.put("DIGESTS", &text);
        let finished = finish(write(&fixture, "DIGESTS"));
        assert!(finished.log.contains("checksum verified"), "seed {seed}:\n{text}{}", finished.log);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn another_algorithm_alone_is_refused_by_name_before_the_disk_is_touched() {
    let fixture = fixture_with_image();
    for (file, script, name) in [
        ("DIGESTS", "echo '# BLAKE2B HASH'; b2sum raw", "BLAKE2B"),
        ("b2sums.txt", "b2sum other raw", "b2sums"),
        ("raw.sha3-256", "openssl dgst -r -sha3-256 raw", "sha3-256"),
        ("CHECKSUM", "b2sum --tag raw; sha256sum --tag other", "BLAKE2b"),
        ("CHECKSUM", "openssl dgst -sha512-256 raw", "SHA2-512/256"),
    ] {
        fixture.sh(&format!("({script}) >{file}"));
        write(&fixture, file).fails_with(&[&format!("only {name} for raw"), "left untouched"]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn only_signed_lines_count_and_the_log_says_that_the_signature_was_not_checked() {
    let fixture = fixture_with_image();
    let gnupg: tinplate_rig::Contents = &[("gnupg1", &["gpg1"])];
    let tools = fixture.tools.clone().with("gnupg", SUITE, gnupg).unwrap();
    // GnuPG 1 needs no agent. The key is weak so that it is quick to make.
    let script = r"
        mkdir -m 700 keys; gpg() { gpg1 --homedir keys --batch --quiet --no-tty $@; }
        printf 'Key-Type: RSA\nKey-Length: 1024\nName-Real: Images\n' | gpg --gen-key
        wrong() { sha512sum other | sed s/other/raw/; }
        (echo '-- BLAKE2B --'; b2sum raw; echo '-- SHA256 --'; sha256sum raw) | gpg --clearsign >signed
        (wrong; cat signed; wrong) >surrounded
        sed -E 's/^[0-9a-f]{64} /- &/' signed >escaped
        (sha256sum other | gpg --clearsign; sha256sum raw) >appended
        for file in signed surrounded escaped appended; do gpg --verify $file; done
        sha256sum raw >unsigned";
    tools.run(&fixture.path(""), script).unwrap();

    for file in ["signed", "surrounded", "escaped"] {
        let finished = write(&fixture, file).succeeds();
        finished.assert_logged(&["WARN", "signature was not checked", "checksum verified"]);
    }
    write(&fixture, "appended").fails_with(&["its signed text does not list raw"]);
    assert!(!write(&fixture, "unsigned").succeeds().log.contains("signature"));
}
