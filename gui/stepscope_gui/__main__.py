from stepscope_gui.main import main

main()
