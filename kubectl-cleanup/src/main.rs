/// Lists make millions of small objects, on which the system's allocator spends a fifth of a run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kubectl_cleanup::main().into()
}
