from app.children.child import main

main()
