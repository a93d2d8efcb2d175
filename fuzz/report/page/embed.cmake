# Joins the triage page's sources into a C++ string literal, triage_page.inc, for a target.
function(jacfuzz_embed_page target)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB sources ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

  file(READ ${folder}/page.css page_css)
  set(page_js "")
  foreach(script dom address accept heatmap detail list main)
    file(READ ${folder}/${script}.js text)
    string(APPEND page_js "${text}")
  endforeach()
  file(READ ${folder}/page.html page)
  string(CONFIGURE "${page}" page @ONLY)

  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(CONFIGURE OUTPUT ${generated}/triage_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
  target_include_directories(${target} PRIVATE ${generated})
endfunction()
