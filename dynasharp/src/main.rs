//! The `dynasharp` program, which needs no model.

fn main() -> std::process::ExitCode {
    dynasharp::cli::main()
}
