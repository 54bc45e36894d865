//! The renderer against results that were recorded from Go, and on templates that go too far.
#![cfg(test)]

mod cases;

use cases::{Case, render};

#[test]
fn every_case_gives_what_go_gave() {
    let all = cases::all();
    assert!(all.len() > 150);
    let mut wrong = Vec::new();
    for Case { template, output: recorded } in all {
        let ours = render(&template);
        if ours.as_ref().ok() != recorded.as_ref() {
            wrong.push(format!("{template}\n  ours: {ours:?}\n  Go's: {recorded:?}"));
        }
        assert!(!ours.is_err_and(|error| error.contains("limit of tinplate")), "{template}");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Debian's Sprig is 3.2, so these are from the source of xstrings 1.5 and from `sha512sum`.
#[test]
fn functions_that_changed_in_sprig_3_3_behave_as_there() {
    assert_eq!(render("{{ camelcase \"fooBar_BAZ\" }}").unwrap(), "FooBarBaz");
    assert_eq!(render("{{ sha512sum \"a\" | trunc 16 }}").unwrap(), "1f40fc92da241694");
}

#[test]
fn damaged_templates_give_text_or_an_error_with_a_line() {
    let errors: Vec<_> =
        cases::mutants(600).iter().filter_map(|mutant| render(mutant).err()).collect();
    assert!((150..550).contains(&errors.len()), "{}", errors.len());
    assert_eq!(errors.iter().find(|error| !error.starts_with("line ")), None);
}

#[test]
fn errors_name_the_line_the_cause_and_the_fix() {
    for (template, words) in [
        (
            "\n\n{{ (index .Hardware.Interfaces 0).DHCP.Mac }}",
            "line 3: .DHCP has no field .Mac; write MAC",
        ),
        (
            "{{ (index .Hardware.Interfaces 0).DHCP.IP.Hostname }}",
            "at .Hardware.Interfaces[…].DHCP.Hostname",
        ),
        ("{{ .hardware.spec.userdata }}", "write userData"),
        ("{{ .hardware.spec.vendorData }}", "dig or get"),
        ("{{ .device_2 }}", "--set device_2=VALUE"),
        ("{{ .Hardware.Metadata.Facility.PlanSlug }}", ".Hardware.Metadata.Facility is not set"),
        ("{{ formatPartition /dev/sda 1 }}", "put a path in double quotes"),
        ("{{ formatPartition \"a\" (add 1 2) }}", "not int64; convert it with int"),
        ("\n{{ if 1 }}\na\n", "line 2: this if has no {{ end }}"),
        ("a: {{ .device_1\nb: c\n", "line 1: this {{ is not closed"),
        (
            "{{ if 0 }}\n{{ toYAML 1 }}{{ end }}",
            "line 2: Tinkerbell has no function toYAML; write toYaml",
        ),
        ("{{ now }}", "since v0.25"),
        ("{{ semver \"1.0.0\" }}", "a limit of tinplate, not a mistake in the template"),
        ("{{ b64dec \"/w==\" }}", "a limit of tinplate"),
    ] {
        let error = render(template).unwrap_err();
        assert!(error.contains(words), "{template}: {error}");
    }
}

#[test]
fn time_memory_and_depth_are_bounded() {
    let deep = format!("{{{{ {}1{} }}}}", "(".repeat(9000), ")".repeat(9000));
    let chain = format!("{{{{ if 0 }}}}{}", "{{ else if 0 }}".repeat(9000));
    for (template, words) in [
        (&*deep, "128 deep"),
        (&chain, "128 deep"),
        ("{{ range 300000 }}x{{ end }}", "256 KiB"),
        ("{{ range 99999999999 }}{{ end }}", "millions of steps"),
        ("{{ define \"a\" }}{{ template \"a\" }}{{ end }}{{ template \"a\" }}", "256 deep"),
        ("{{ repeat 99999999999 \"a\" }}", "16 MiB"),
        ("{{ until 99999999999 }}", "16 MiB"),
        ("{{ $l := list 1 }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}", "16 MiB"),
        ("{{ $l := list }}{{ range 999 }}{{ $l = list $l }}{{ end }}", "128 levels"),
        ("{{ $d := dict }}{{ set $d \"a\" $d }}", "holds itself"),
        (
            "{{ $r := dict }}{{ $d := $r }}{{ range 30000 }}{{ $n := dict }}{{ $_ := set $d \"a\" $n }}{{ $d = $n }}{{ end }}{{ $r }}",
            "128 levels",
        ),
    ] {
        let error = render(template).unwrap_err();
        assert!(error.contains(words), "{template:.80}: {error}");
    }
}
