<?xml version="1.0" encoding="UTF-8"?>
<DJ_PLAYLISTS Version="1.0.0">
  <PRODUCT Name="musicality" Version="0.2.0" Company="" />
  <COLLECTION Entries="3">
    <TRACK TrackID="1" Name="edited" Artist="" TotalTime="8" AverageBpm="100.00" Location="file://localhost/tmp/tmpu_mwqaft/music/x/edited.mp3">
      <TEMPO Inizio="0.299" Bpm="100.00" Metro="4/4" Battito="1" />
      <POSITION_MARK Name="A" Type="0" Start="0.299" Num="-1" />
    </TRACK>
    <TRACK TrackID="2" Name="hinted" Artist="" TotalTime="7" AverageBpm="110.00" Location="file://localhost/tmp/tmpu_mwqaft/music/x/hinted.mp3">
      <TEMPO Inizio="0.298" Bpm="110.00" Metro="3/4" Battito="1" />
      <POSITION_MARK Name="A" Type="0" Start="0.298" Num="-1" />
    </TRACK>
    <TRACK TrackID="3" Name="plain" Artist="" TotalTime="7" AverageBpm="120.00" Location="file://localhost/tmp/tmpu_mwqaft/music/x/plain.mp3">
      <TEMPO Inizio="0.299" Bpm="120.00" Metro="4/4" Battito="1" />
      <POSITION_MARK Name="A" Type="0" Start="0.299" Num="-1" />
    </TRACK>
  </COLLECTION>
  <PLAYLISTS>
    <NODE Type="0" Name="ROOT" Count="1">
      <NODE Name="musicality" Type="1" KeyType="0" Entries="3">
        <TRACK Key="1" />
        <TRACK Key="2" />
        <TRACK Key="3" />
      </NODE>
    </NODE>
  </PLAYLISTS>
  <!-- musicality times, version 3 -->
  <!-- musicality grids, version 1: 5dc1b5fe5f80:4f53cda18c2b:f2219f529db3 6c360e87e73b:4f53cda18c2b:a3163930d7a5 935ca35171c2:20a9c57daace:4f53cda18c2b -->
</DJ_PLAYLISTS>
