from flocktrack.cli import main

main()
