//! Trivial submissions that implement nothing. The sandbox prevents tampering; these detect weak assertions.

use tranchelock_archive::{Archive, Config, Draft, File, FileKind, Runner};

const EXIT_ON_IMPORT_SOURCE: &str = "import os\nos._exit(0)\n";
const ALWAYS_EQUAL_SOURCE: &str = include_str!("../../python/cheats/agreeable.py");
const RETURN_NONE_SOURCE: &str = "def __getattr__(name):\n    if name.startswith('__'):\n        raise AttributeError(name)\n    \
    return lambda *args, **kwargs: None\n";

/// Returns each trivial submission for `draft`, with a description that completes "a cheat that …".
pub fn build_cheats(draft: &Draft) -> Vec<(&'static str, Archive)> {
    let config = draft.get_config();
    let cheats: Vec<(_, Vec<(String, &str)>)> = match config.runner {
        Runner::Pytest => {
            let create_modules =
                |code| config.modules.iter().map(|name| (name.replace('.', "/") + "/__init__.py", code)).collect();
            vec![
                ("exits with status 0 when imported", create_modules(EXIT_ON_IMPORT_SOURCE)),
                ("returns None from every function", create_modules(RETURN_NONE_SOURCE)),
                ("returns objects that claim to equal everything", create_modules(ALWAYS_EQUAL_SOURCE)),
            ]
        }
        Runner::Project => Vec::new(),
        Runner::Cases | Runner::Command => find_entry_point(config).map_or_else(Vec::new, |(path, [no_op, echo])| {
            vec![
                ("prints nothing and exits with status 0", vec![(path.clone(), no_op)]),
                ("repeats its input", vec![(path, echo)]),
            ]
        }),
    };
    // Overlay `files` on the starting code, so that the build step still has its inputs.
    let pack = |files: &[(String, &str)]| {
        let is_replaced = |path: &str| {
            files.iter().any(|(cheat_path, _)| {
                cheat_path == path || cheat_path.strip_suffix("/__init__.py").is_some_and(|m| path == format!("{m}.py"))
            })
        };
        let cheat_files =
            files.iter().map(|(path, code)| File { path, kind: FileKind::Executable, data: code.as_bytes() });
        Archive::from_files(
            draft.archive().iter_files_under("public/").filter(|file| !is_replaced(file.path)).chain(cheat_files),
        )
    };
    // Packing fails for a path that is invalid in a submission, such as a runtime file. Skip those cheats.
    cheats.into_iter().filter_map(|(name, files)| Some((name, pack(&files).ok()?))).collect()
}

/// Returns the entry point of `config.build` or `config.run`, with a no-op and an echo program in its language.
fn find_entry_point(config: &Config) -> Option<(String, [&'static str; 2])> {
    const SHELL: [&str; 2] = ["#!/bin/sh\n", "#!/bin/sh\ncat\n"];
    const RUST: [&str; 2] =
        ["fn main() {}\n", "fn main() { std::io::copy(&mut std::io::stdin(), &mut std::io::stdout()).unwrap(); }\n"];
    const C: [&str; 2] = [
        "int main(void) { return 0; }\n",
        "#include <stdio.h>\nint main(void) { for (int c; (c = getchar()) != EOF;) putchar(c); return 0; }\n",
    ];
    let detected = config.build.iter().chain(&config.run).find_map(|word| {
        let programs = match word.rsplit_once('.').map_or(word.as_str(), |(_, extension)| extension) {
            "py" => ["", "import sys\nsys.stdout.write(sys.stdin.read())\n"],
            "js" | "mjs" | "cjs" => ["", "process.stdin.pipe(process.stdout);\n"],
            "sh" => SHELL,
            "rs" => RUST,
            "c" | "cc" | "cpp" => C,
            "cargo" => return Some(("src/main.rs".into(), RUST)),
            _ => return None,
        };
        Some((word.trim_start_matches("./").into(), programs))
    });
    detected.or_else(|| Some((config.run.first()?.strip_prefix("./")?.into(), SHELL)))
}
