//! Locates the Python, Node.js, Rust and Go toolchains on the user's `PATH`, resolving version manager shims.

use std::{
    collections::HashMap,
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Mutex, PoisonError},
};

use tranchelock_sandbox::{View, find_program_on_path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Toolchain {
    Go,
    Rust,
    Node,
    Python,
}

impl Toolchain {
    pub const ALL: [Self; 4] = [Self::Go, Self::Rust, Self::Node, Self::Python];

    fn list_programs(self) -> &'static [&'static str] {
        match self {
            Self::Go => &["go"],
            Self::Rust => &["cargo", "rustc"],
            Self::Node => &["node", "npm", "npx"],
            Self::Python => &["python3", "python", "pytest"],
        }
    }

    /// Returns the name of the executable that runs this toolchain's tests.
    pub fn get_program(self) -> &'static str {
        self.list_programs()[0]
    }

    fn locate(self) -> Option<View> {
        match self {
            Self::Go => locate_go(),
            Self::Rust => locate_rust(),
            Self::Node => locate_node(),
            Self::Python => locate_python(),
        }
    }
}

/// Locates toolchains lazily and caches the results, because querying a version manager is slow.
#[derive(Default)]
pub(crate) struct ToolchainCache(Mutex<HashMap<Toolchain, View>>);

impl ToolchainCache {
    /// Builds the default runtime's view for `programs`. An unknown program, such as a shell, gets all toolchains.
    pub fn build_view(&self, programs: &[&str]) -> View {
        let provides_program = |toolchain: Toolchain, program| toolchain.list_programs().contains(program);
        let needs_all_toolchains =
            programs.iter().any(|program| !Toolchain::ALL.into_iter().any(|known| provides_program(known, program)));
        let (mut view, mut located) = (View::from_system(), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for toolchain in Toolchain::ALL {
            if needs_all_toolchains || programs.iter().any(|program| provides_program(toolchain, program)) {
                view.merge_view(
                    located.entry(toolchain).or_insert_with(|| toolchain.locate().unwrap_or_default()).clone(),
                );
            }
        }
        view
    }

    /// Locates every toolchain again, since an operator may have installed, upgraded or removed one.
    pub fn refresh(&self) {
        let located = Toolchain::ALL.map(|toolchain| (toolchain, toolchain.locate().unwrap_or_default()));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = located.into();
    }
}

fn query_path(program: &Path, arguments: &[&str]) -> Option<PathBuf> {
    // Version managers read configuration from the working directory, where a sponsor's file could run a program.
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .output()
        .ok()?;
    Some(PathBuf::from(String::from_utf8(output.stdout).ok()?.trim_end())).filter(|path| path.is_absolute())
}

/// Finds `name` on `PATH`. If it is a version manager's shim, runs it with `query_arguments` to get the real path.
fn resolve_shim(name: &str, query_arguments: &[&str]) -> Option<PathBuf> {
    let program = find_program_on_path(name)?;
    let mut magic_bytes = [0; 2];
    fs::File::open(&program).ok()?.read_exact(&mut magic_bytes).ok()?;
    let is_same_program = program.canonicalize().ok()?.file_name()?.to_str()?.starts_with(name);
    if is_same_program && magic_bytes != *b"#!" { Some(program) } else { query_path(&program, query_arguments) }
}

/// Mounts only the standard subdirectories of `prefix`, which may also be a project or home directory.
fn build_installation_view(prefix: &Path) -> View {
    let mut view = View { path: vec![prefix.join("bin")], ..View::default() };
    for part in ["bin", "lib", "lib64", "libexec", "include", "share/zoneinfo", "pyvenv.cfg"] {
        view.add_mount(&prefix.join(part));
    }
    view
}

/// Mounts the installation of each path in the symlink chain from `program` to its target.
fn build_symlink_chain_view(program: &Path) -> View {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let symlink_chain: Vec<_> = std::iter::successors(Some(program.to_owned()), follow).take(16).collect();
    let mut view = View::default();
    for path in symlink_chain.iter().rev().filter(|path| !path.components().any(|part| part.as_os_str() == "..")) {
        let Some(bin) = path.parent().filter(|parent| parent.ends_with("bin")) else { continue };
        let prefix = bin.parent().unwrap_or(bin);
        let is_last = symlink_chain.last() == Some(path);
        if is_last || prefix.join("pyvenv.cfg").exists() {
            view.merge_view(build_installation_view(prefix));
        } else {
            // Mount only the symlink: other files in a directory such as ~/.local/bin must not be exposed.
            view.add_mount(path);
        }
    }
    if let Some(prefix) = program.canonicalize().ok().as_deref().and_then(|real| real.ancestors().nth(2)) {
        let mut real = build_installation_view(prefix);
        real.merge_view(view);
        return real;
    }
    view
}

pub(super) fn build_base_interpreter_view(directory: &Path) -> View {
    if directory.join("pyvenv.cfg").exists() {
        build_symlink_chain_view(&directory.join("bin/python3"))
    } else {
        View::default()
    }
}

fn locate_python() -> Option<View> {
    let program = resolve_shim("python3", &["-I", "-c", "import sys; print(sys.executable)"])?;
    let mut view = build_symlink_chain_view(&program);
    // The target directory of `pip install --user`.
    let base = env::var_os("PYTHONUSERBASE").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local")))?;
    let packages = base.join("lib").join(program.canonicalize().ok()?.file_name()?).join("site-packages");
    if packages.is_dir() {
        view.add_mount(&packages);
        view.env.insert("PYTHONUSERBASE".into(), base.to_str()?.into());
    }
    Some(view)
}

fn locate_node() -> Option<View> {
    Some(build_symlink_chain_view(&resolve_shim("node", &["-p", "process.execPath"])?))
}

fn locate_rust() -> Option<View> {
    Some(build_installation_view(&query_path(&find_program_on_path("rustc")?, &["--print", "sysroot"])?))
}

fn locate_go() -> Option<View> {
    let root = query_path(&find_program_on_path("go")?, &["env", "GOROOT"])?;
    // Some distributions keep the programs outside GOROOT, and link to them.
    let mut view = build_symlink_chain_view(&root.join("bin/go"));
    view.mounts.retain(|mount| !mount.starts_with(&root));
    view.add_mount(&root);
    view.env.insert("GOROOT".into(), root.to_str()?.into());
    Some(view)
}
