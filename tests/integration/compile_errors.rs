//! Mistakes that must fail the build, each with its message.

#[test]
fn mistakes_fail_the_build_with_one_error_each() {
    let version = std::process::Command::new("rustc").arg("--version").output().unwrap().stdout;
    // The compiler's own wording drifts, so the expected output is that of one release.
    if !version.starts_with(b"rustc 1.95.") {
        return eprintln!("skipped: the expected output is rustc 1.95's");
    }
    crate::support::embedded_only!("it uses no server");
    trybuild::TestCases::new().compile_fail("compile_errors/*.rs");
}
