from radiofix.cli.main import main

main()
