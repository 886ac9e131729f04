"""Environments: the packages and programs that the trusted side names for code in the sandbox.

    environment = provide(Requirements(python="six==1.16.0"), host.interpreter)
    host = host.with_packages(environment.folder)

    model      what is asked for, and what was installed
    cache      `provide`, which builds an environment on first use and keeps it by digest
    python     installs wheels with pip
    node       installs npm packages
    programs   finds the system's programs

Installers run on the host, with the user's own settings. So no code of a package may run while it is
installed: only wheels are taken, npm's scripts are off, and folders and git repositories are refused.
"""
