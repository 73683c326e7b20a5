//! Extracts the options that the tests require from the test script in package.json.

use serde_json::Value;
use tranchelock_archive::Config;

use super::Node;

/// Options that affect test discovery or loading. Reporter, coverage and watch options are dropped.
const PRESERVED_OPTIONS: [&str; 15] = [
    "--config",
    "-c",
    "--dir",
    "--project",
    "--env",
    "--environment",
    "--testEnvironment",
    "--testTimeout",
    "--test-timeout",
    "--import",
    "--require",
    "-r",
    "--loader",
    "--experimental-loader",
    "--conditions",
];
const PRESERVED_FLAGS: [&str; 6] = ["--globals", "--dom", "--runInBand", "-i", "--forceExit", "--expose-gc"];

/// Splits the `test*` and `unit*` scripts into simple commands: `test` first, and each script in reverse order.
fn list_commands(manifest: &Value) -> Vec<Vec<String>> {
    let mut scripts: Vec<_> = manifest["scripts"].as_object().into_iter().flatten().collect();
    scripts.retain(|(name, _)| name.starts_with("test") || name.starts_with("unit"));
    scripts.sort_by_key(|(name, _)| (*name != "test", !name.contains("unit"), name.len()));
    let commands =
        scripts.into_iter().filter_map(|(_, script)| script.as_str()).flat_map(|script| script.rsplit(['&', ';', '|']));
    commands.filter_map(|command| shell_words::split(command).ok()).collect()
}

/// Returns the index of the word in `command` that invokes `runner`.
fn find_program(runner: Node, command: &[String]) -> Option<usize> {
    let is_program = |word: &String, names: &[&str]| names.contains(&word.rsplit('/').next().unwrap_or(word));
    command.iter().position(|word| match runner {
        Node::Vitest => is_program(word, &["vitest", "vitest.mjs"]),
        Node::Jest => is_program(word, &["jest", "jest.js"]),
        Node::Builtin => is_program(word, &["node", "tsx"]) && command.iter().any(|word| word == "--test"),
    })
}

pub fn detect_runner(manifest: &Value) -> Option<Node> {
    const RUNNERS: [Node; 3] = [Node::Vitest, Node::Jest, Node::Builtin];
    let commands = list_commands(manifest);
    let invoked =
        commands.iter().find_map(|command| RUNNERS.into_iter().find(|runner| find_program(*runner, command).is_some()));
    let has_dependency =
        |name: &str| ["dependencies", "devDependencies"].iter().any(|key| manifest[key].get(name).is_some());
    let installed = [("vitest", Node::Vitest), ("jest", Node::Jest)].into_iter().find(|(name, _)| has_dependency(name));
    let is_unsupported = ["mocha", "ava", "tap", "tape", "jasmine", "uvu", "qunit"].into_iter().any(has_dependency);
    invoked.or(installed.map(|(_, runner)| runner)).or((!is_unsupported).then_some(Node::Builtin))
}

pub fn apply_script_options(runner: Node, manifest: &Value, config: &mut Config) {
    let commands = list_commands(manifest);
    let Some((command, start)) = commands.iter().find_map(|command| Some((command, find_program(runner, command)?)))
    else {
        return;
    };
    for word in &command[..start] {
        if let Some((name, value)) = word.split_once('=').filter(|(name, _)| name.starts_with(char::is_uppercase)) {
            config.env.insert(name.into(), value.into());
        } else if word.starts_with("--experimental-") {
            config.env.insert("NODE_OPTIONS".into(), word.clone());
        }
    }
    config.options.extend(command[start].ends_with("tsx").then(|| "--import=tsx".into()));
    let (mut words, mut follows_option) = (command[start + 1..].iter(), false);
    while let Some(word) = words.next() {
        let name = word.split('=').next().unwrap_or(word);
        let is_path = !word.starts_with('-') && (!follows_option || word.contains(['/', '*']));
        let is_experimental =
            runner == Node::Builtin && word.starts_with("--experimental-") && !word.contains("coverage");
        follows_option = false;
        if PRESERVED_OPTIONS.contains(&word.as_str()) {
            config.options.extend([word].into_iter().chain(words.next()).cloned());
        } else if PRESERVED_OPTIONS.contains(&name) || PRESERVED_FLAGS.contains(&name) || is_experimental {
            config.options.push(word.clone());
        } else if is_path && !["run", "watch", "dev"].contains(&name) {
            config.test_paths.push(word.clone());
        } else {
            follows_option = word.starts_with('-') && !word.contains('=') && word != "--test";
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranchelock_archive::Framework;

    use super::*;

    #[test]
    fn apply_script_options_preserves_required_options() {
        for (script, runner, options, paths, variables) in [
            ("eslint . && vitest run --coverage -c unit.ts", Node::Vitest, &["-c", "unit.ts"][..], &[][..], ""),
            ("cross-env TZ=Asia/Tokyo jest --maxWorkers 2 src/", Node::Jest, &[], &["src/"], "TZ"),
            ("node --experimental-vm-modules node_modules/.bin/jest", Node::Jest, &[], &[], "NODE_OPTIONS"),
            (
                "node --import tsx --test 'test/**/*.ts' && tsc",
                Node::Builtin,
                &["--import", "tsx"],
                &["test/**/*.ts"],
                "",
            ),
        ] {
            let (manifest, mut config) =
                (json!({"scripts": {"test": script}}), Config::new_project(Framework::Jest, Default::default()));
            assert!(detect_runner(&manifest) == Some(runner), "{script}");
            apply_script_options(runner, &manifest, &mut config);
            assert_eq!(config.options, options);
            assert_eq!(config.test_paths, paths);
            assert_eq!(config.env.into_keys().collect::<String>(), variables);
        }
    }
}
