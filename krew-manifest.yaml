# The template of cleanup.yaml. `cargo xtask dist` fills in VERSION, BASE_URL and SHA256, and leaves
# out the platforms whose archives it does not have.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: cleanup
spec:
  version: ${VERSION}
  shortDescription: Delete leftover objects by policy, with undo
  description: |
    Deletes the objects that a policy selects: expired ones, finished Jobs and
    Pods, unused ConfigMaps, local volumes of nodes that are gone, and more.
    It shows the plan with a reason for each step, asks, and keeps a backup
    that `kubectl cleanup restore` brings back. Policies are sandboxed
    WebAssembly components, and you can write your own.
  # Not into krew's own bin: with a file there and no plugin installed, krew refuses to work.
  caveats: |
    To see what could be cleaned up, without changing anything:
      kubectl cleanup scan

    For completion (kubectl 1.26 or later), copy its helper to a folder on your PATH:
      mkdir -p ~/.local/bin && cp "${KREW_ROOT:-$HOME/.krew}"/store/cleanup/*/kubectl_complete-cleanup* ~/.local/bin
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: ${BASE_URL}/kubectl-cleanup-${VERSION}-linux-amd64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-cleanup
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: ${BASE_URL}/kubectl-cleanup-${VERSION}-linux-arm64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-cleanup
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: ${BASE_URL}/kubectl-cleanup-${VERSION}-darwin-amd64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-cleanup
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: ${BASE_URL}/kubectl-cleanup-${VERSION}-darwin-arm64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-cleanup
    - selector:
        matchLabels: {os: windows, arch: amd64}
      uri: ${BASE_URL}/kubectl-cleanup-${VERSION}-windows-amd64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-cleanup.exe
