"""A git repository that a test commits to."""

from dulwich import porcelain

from tests.projects import Folder


class Repository(Folder):
    def __init__(self, path):
        super().__init__(path)
        with porcelain.init(self.path) as repository:
            repository.refs.set_symbolic_ref(b"HEAD", b"refs/heads/trunk")

    def commit(self, message="Change the pipelines"):
        porcelain.add(self.path)
        author = b"Tests <tests@example.com>"
        return porcelain.commit(self.path, message, author=author, committer=author, all=True).decode()
